"""The trend test as docs/method.md writes it, in the page's order and with its symbols.

It is dense, in double precision and slow, and uses nothing of ptde.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.stats import qmc


def indicators(labels):
    """Labels x cells, so that a product with it sums over each label's cells."""
    return (np.unique(labels)[:, None] == labels).astype(float)


def mid_ranks(values):
    return (stats.rankdata(values) - 0.5) / len(values)


def centred(f, m, in_s):
    return f - in_s.T @ ((in_s * m) @ f / (in_s @ m)[:, None])


def covariance(f, m, in_s, factors=1.0):
    """The sum over strata of C_s(f, m), each times a factor that is given for its cells."""
    f = centred(f, m, in_s)
    return (f.T * m * factors) @ f


def whitened(c, m, in_s):
    L = np.linalg.cholesky(covariance(c, m, in_s) / m.sum() + 1e-6 * np.eye(c.shape[1]))
    return np.linalg.solve(L, c.T).T


def bins_and_terms(time, names):
    """Bins x cells indicators, the bins' centres, and cells x terms."""
    n, by_hash = len(time), time[pd.util.hash_array(np.asarray(names, object)).argsort()]
    u = mid_ranks(time if by_hash[0] < by_hash[by_hash != by_hash[0]][0] else -time)
    in_b = indicators(np.floor(np.clip(n // 4, 4, 64) * u))
    centres = in_b @ u / in_b.sum(axis=1)
    c = [np.ones(n)]
    for k in range(1, min(12, len(centres) - 1) + 1):
        term = np.cos(np.pi * k * centres) @ in_b
        for earlier in c:
            term = term - earlier * np.mean(earlier * term)
        c.append(term / np.sqrt(np.mean(term**2)))
    return in_b, centres, np.transpose(c[1:])


def depth(y):
    Y = y.sum(axis=0)
    v = np.quantile((y**2).sum(axis=0)[Y > 0] / Y[Y > 0], 0.1)
    return (y / (1 + Y / (3 * len(y) * v))).sum(axis=1)


def null_model(y, d, in_s, in_b, c, fits_composition, fits_overfit):
    """The exposure e, the dispersions phi, the final z-scores, and genes x bins shifts h."""
    n, S, K = len(y), len(in_s), c.shape[1]
    d = np.maximum(d / d.mean(), 0.01)
    D, Y_s, Y_b, Y = (in_s * d) @ in_b.T, in_s @ y, in_b @ y, y.sum(axis=0)
    pearson = (1 / d) @ y**2 - (1 / D.sum(axis=1)) @ Y_s**2
    phi = np.maximum(0.25, pearson * n / (n - S) / np.maximum(Y, 1))
    info = Y / (phi + np.maximum(phi - 1, 0) * d.var())
    a_cell = in_b.argmax(axis=1)  # of each bin

    def z_scores(F, damping=1.0, h=1.0):
        h = np.broadcast_to(h, Y_b.shape)
        mu = h * ((D * F).T @ (Y_s / (D * F @ h)))
        sums = whitened(c, d, in_s)[a_cell].T @ (damping * (Y_b - mu))
        return (np.sqrt(info) / np.maximum(Y, 1) * sums).T

    F = np.ones(len(in_b))
    if fits_composition:
        leverage = np.maximum(1, (c[a_cell] ** 2).sum(axis=1, keepdims=True))
        z = z_scores(F, np.minimum(1, info / (4 * leverage)))

        def misfit(w):
            beta = (w * np.sqrt(info)) @ z / (1 + w @ info)
            return ((z - np.outer(np.sqrt(info), beta)) ** 2).sum(axis=1)

        M = (z**2).sum(axis=1)
        for _ in range(6):
            M = misfit(K / (K + M))
        limit = max(1, np.median(M[Y > 0]) / K) * (K + 7 * np.sqrt(2 * K))
        for _ in range(4):
            w = np.maximum(1 - M / limit, 0) ** 2
            M = misfit(w)
        W = w * info / np.maximum(Y, 1)
        for _ in range(200):
            rho = Y_s @ W / (D @ F)
            F = (Y_b @ W + W.max() / 2) / (rho @ D)
    e = d * (F @ in_b)
    h = np.ones_like(Y_b)
    if fits_overfit:
        h = overfit(z_scores(F), info, n, whitened(c, d, in_s)[a_cell])
    return e / e.mean(), phi, z_scores(F, h=h), h.T


def overfit(z, info, n, c):
    """Bins x genes shifts, at full strength and with no leak. All genes must be detected."""
    _, singular, directions = np.linalg.svd(z, full_matrices=False)
    eta, h = len(z) / n, np.ones((len(c), len(z)))
    for third in np.array_split(np.argsort(info), 3):
        for j, direction in enumerate(directions):
            value = singular[j] ** 2 / n
            s = np.sqrt(eta)
            if value > (1 + s) ** 2:
                s = np.roots([1, 1 + eta - value, eta]).max()
            onset = 1.7 if j == 0 else 1.2
            along = z[third] @ direction
            median = np.median(along**2) / stats.chi2.median(1)
            v = max(1, min((1 + 1 / s) ** (2 * np.clip(median - onset, 0, 1)), median**2))
            h[:, third] += np.outer(c @ direction, (1 - v**-0.5) * along / np.sqrt(info[third]))
    return np.clip(h, 1 / np.e, np.e)


def residual(y, omega, m, in_s):
    return omega * y - m * ((in_s @ (omega * y) / (in_s @ m)) @ in_s)


def splines(covariate):
    logit = stats.logistic.ppf(mid_ranks(covariate))
    return np.column_stack([logit, *(np.maximum(logit - knot, 0) for knot in (-2, -0.7, 0.7, 2))])


def term_moments(t, e, in_s, in_b):
    """A1 to A4. The cells of one stratum and bin have the same terms, and are drawn as one."""
    pairs = in_s.argmax(axis=0) * len(in_b) + in_b.argmax(axis=0)
    in_pair = indicators(pairs)
    in_pair = in_pair[:: 1 + len(in_pair) // 512]
    t, chance = t[in_pair.argmax(axis=1)], in_pair @ e / (in_pair @ e).sum()
    G = t @ t.T
    delta = np.diag(G) - chance @ np.diag(G)
    A4 = (chance * delta) @ G @ (chance * delta)
    return chance @ delta**2, chance @ delta**3, chance @ G**3 @ chance, A4


def slow_pvalue(U, V, R3, R4, R6, A1, A2, A3, A4):
    kept = []
    for k in range(len(U)):
        explained = V[k, kept] @ np.linalg.solve(V[np.ix_(kept, kept)], V[kept, k])
        if V[k, k] - explained > 1e-9 * V[0, 0]:
            kept.append(k)
    Q, q = U[kept] @ np.linalg.solve(V[np.ix_(kept, kept)], U[kept]), len(kept)
    kappa2 = 2 * q * (1 - R4) + R4 * A1
    kappa3 = (
        8 * q * (1 - 3 * R4 + 2 * R6)
        + 12 * (R4 - R6) * A1
        + R6 * A2
        + (R3**2 - R6) * (4 * A3 + 6 * A4)
    )
    Z = (Q - q) / np.sqrt(kappa2)
    alpha = 4 / max(kappa3 / kappa2**1.5, 0.001) ** 2
    if q > Q:
        return stats.gamma.sf(alpha * (Q / q) ** (q / np.sqrt(alpha * kappa2)), alpha)
    return stats.gamma.sf(alpha + np.sqrt(alpha) * Z, alpha)


def bumps(centres):
    """Bins x bumps."""
    nearest = [np.abs(centres - point).round(12).argmin() for point in np.linspace(0, 1, 49)]
    return np.exp(-((centres[:, None] - np.unique(centres[nearest])) ** 2) / (2 * 0.014**2))


def brief_pvalue(U, V, H, R3, R4, inflated_T):
    V = np.maximum(V, 1e-6 * inflated_T)
    lam = np.where((U >= 0) & (R3 > 0), np.maximum(H, 0) * np.sqrt(R4 * inflated_T), 0)
    J, best = len(U), np.argmax(U**2 / (2 * (V + lam * U / 3)))
    U, V, lam = U[best], V[best], lam[best]
    theta = lam * U / V
    p1 = stats.norm.sf(abs(U) / np.sqrt(V))
    if theta >= 0.001:
        zeta = np.sqrt(2 * V * ((1 + theta) * np.log1p(theta) - theta)) / lam
        ratio = np.sqrt(V * (1 + theta)) * np.log1p(theta) / (lam * zeta)
        p1 = stats.norm.sf(zeta + np.log(ratio) / zeta)
    return -np.expm1(-J * p1)


def part_weights(z, k):
    X, P = np.cumsum(z**2, axis=1)[:, k - 1], len(k)
    X = X[X[:, -1] < 80]
    odds, psi = np.exp(X * 8 / (k + 16)) / (1 + 16 / k) ** (k / 2), np.full(P, 0.1 / P)
    for _ in range(12):
        N_hat = (psi * odds / (1 - psi.sum() + odds @ psi)[:, None]).sum(axis=0)
        psi = (N_hat + 1) / (len(X) + 2 * P)
    return np.append(N_hat + 8, N_hat[-1] + 8)


def joined(p, N, sizes):
    """From genes x parts p-values, of which the bumps' come last if there are any."""
    if p.shape[1] == 1:
        return p[:, 0]
    P, N = len(sizes), N[: p.shape[1]]
    caps = np.append(np.ones(P), 0.01)[: len(N)]
    u = qmc.Sobol(len(N), rng=0).random(2**14)
    Q = stats.chi2.isf(u[:, :P], np.diff(sizes, prepend=0)).cumsum(axis=1)
    null = np.column_stack([stats.chi2.sf(Q, sizes), 3 * u[:, P:]])

    def mean(p):
        return stats.hmean(np.minimum(p, caps), axis=-1, weights=N)

    levels = np.append(np.geomspace(0.005, 0.05, 8), np.linspace(0.06, 1, 48))
    quantiles = np.sort(mean(null))[np.rint(2**14 * levels[:-1]).astype(int) - 1]
    table = np.log([[1e-4, *quantiles, mean(caps)], [1e-4, *levels]])
    return np.where(mean(p) < 1e-4, mean(p), np.exp(np.interp(np.log(mean(p)), *table)))


def trend_pvalues(
    y,
    time,
    names,
    genes,
    strata=None,
    covariate=None,
    given_depth=None,
    leaky=None,
    fits_overfit=False,
):
    """For the `genes` of cells x genes counts. The leak step is not repeated here: where it took
    part, `leaky` has the e, z, genes x bins h and leak that came of it."""
    in_s = indicators(np.zeros(len(y)) if strata is None else strata)
    in_b, centres, c = bins_and_terms(time, names)
    d = depth(y) if given_depth is None else given_depth
    e, phi, z, h = null_model(y, d, in_s, in_b, c, given_depth is None, fits_overfit)
    e, z, h, leak = leaky or (e, z, h, 0.0)

    x = np.maximum(1 - max(np.quantile(phi, 0.1), 1) / phi, 0)
    sizes = np.unique(np.minimum([1, 2, 4, 8, 12], c.shape[1]))
    t = centred(whitened(c, e, in_s), e, in_s)
    A = {k: term_moments(t[:, :k], e, in_s, in_b) for k in sizes}
    f = in_b.T @ bumps(centres)
    H = stats.moment(f, 3) / stats.moment(f, 2)
    N = part_weights(z, sizes)
    pvalues = []
    for g in genes:
        a = min([0, 0.3, 0.6, 0.9], key=lambda power: abs(power - x[g]))
        omega = np.maximum(e, 0.1) ** -a
        m = omega * e
        r = residual(y[:, g], omega, m, in_s)
        r_star = residual(y[:, g], omega, m * (h[g] @ in_b), in_s)
        if covariate is not None:
            features = centred(splines(covariate), m, in_s)
            r_star -= m * (features @ np.linalg.solve((features.T * m) @ features, r @ features))

        sigma2 = in_s @ r**2 / (in_s @ m - in_s @ m**2 / (in_s @ m))
        T = sigma2 @ (in_s @ m)
        R3, R4, R6 = (np.sum(r**j) / np.sum(r**2) ** (j / 2) for j in (3, 4, 6))
        epsilon = 0 if len(in_s) == 1 else 2 * R4**2 + 0.03 * (covariate is not None)
        factors = (sigma2 + epsilon * T / m.sum()) @ in_s / (1 - leak)

        U, V = r_star @ c, covariance(c, m, in_s, factors)
        p = [slow_pvalue(U[:k], V[:k, :k], R3, R4, R6, *A[k]) for k in sizes]
        if len(in_b) >= 24:
            U, V = r_star @ f, np.diag(covariance(f, m, in_s, factors))
            p.append(brief_pvalue(U, V, H, R3, R4, T / (1 - leak)))
        pvalues.append(p)
    return joined(np.array(pvalues), N, sizes)
