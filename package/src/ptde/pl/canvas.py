"""The figure on which plots are drawn. Importing this loads matplotlib."""

from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure


class EditableFigure(Figure):
    """Saves its text as text, which drawing programs can edit, without changing rcParams."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
            super().savefig(*args, **kwargs)
