#!/usr/bin/env bash
# Choose the workflow's R, and write VENV/bin/r-python (a Python with rpy2) and VENV/bin/Rscript.
#
# R is a path to R, "conda" or "none". Unset, the last choice stands; the first time it is conda
# where a conda tool is at hand, else the R on PATH, else none. R_LIBS is remembered too.
set -euo pipefail
venv=$(cd "$1" && pwd)
envs=$(cd "$(dirname "$0")" && pwd)
conda=$(command -v micromamba mamba conda | head -n 1 || true)

last() { cat "$venv/$1" 2>/dev/null || true; }
choice=${R:-$(last r-choice)}
libraries=${R_LIBS-$(last r-libraries)}
if [ -z "$choice" ] && [ -n "$conda" ]; then choice=conda; fi

without_r() {
  rm -f "$venv/bin/r-python" "$venv/bin/Rscript"
  echo "No R: its methods will show as not installed. See docs/r-methods.md."
}

from_conda() {
  [ -n "$conda" ] || { echo "R=conda needs micromamba, mamba or conda on PATH." >&2; exit 1; }
  prefix=$venv/r-conda
  if ! cmp -s "$envs/r.yaml" "$prefix/r.yaml"; then
    echo "Installing R from conda-forge"
    rm -rf "$prefix"
    "$conda" env create --yes --quiet --prefix "$prefix" --file "$envs/r.yaml" >/dev/null
    cp "$envs/r.yaml" "$prefix/r.yaml"
  fi
  r_home=$prefix/lib/R
  path=$prefix/bin
}

from_own_r() {
  r_home=$("$1" RHOME) || { echo "Cannot run R as '$1'." >&2; exit 1; }
  local rpy2 stamp
  # rpy2 3.6 cannot be imported with an older R.
  rpy2=$("$r_home/bin/Rscript" -e 'cat(if (getRversion() < "4.5") "3.5.17" else "3.6.9")')
  prefix=$venv/r-own
  stamp="$r_home $rpy2"
  if [ "$(last r-own/stamp)" != "$stamp" ]; then
    echo "Installing rpy2 $rpy2 for the R in $r_home"
    "$venv/bin/python" -m venv --clear "$prefix"
    # rpy2 is compiled against one R, so a cached wheel will not do.
    R_HOME=$r_home "$prefix/bin/pip" install --quiet --no-cache-dir "rpy2==$rpy2" "psutil==7.*" || return 1
    echo "$stamp" >"$prefix/stamp"
  fi
  path=$r_home/bin
}

launcher() {
  {
    echo '#!/usr/bin/env bash'
    printf 'export R_HOME=%q PATH=%q:"$PATH"\n' "$r_home" "$path"
    printf '[ -n "${R_LIBS+set}" ] || export R_LIBS=%q\n' "$libraries"
    printf '. %q\n' "$r_home/etc/ldpaths"
    printf 'exec %q "$@"\n' "$2"
  } >"$venv/bin/$1.new"
  chmod +x "$venv/bin/$1.new"
  mv "$venv/bin/$1.new" "$venv/bin/$1"
}

case $choice in
  none) without_r ;;
  conda) from_conda ;;
  "")
    # Nobody asked for this R, so trouble with it must not stop the Python methods.
    if command -v R >/dev/null && from_own_r R; then choice=$(command -v R); else without_r; exit; fi
    ;;
  *) from_own_r "$choice" ;;
esac
if [ "$choice" != none ]; then
  launcher r-python "$prefix/bin/python"
  launcher Rscript "$r_home/bin/Rscript"
fi
echo "$choice" >"$venv/r-choice"
echo "$libraries" >"$venv/r-libraries"
