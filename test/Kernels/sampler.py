"""Sampling by request: the distribution exactly, and the draws statistically."""

# RUN: %python %s sim:sm_90a

import numpy as np
from programs import close, normal, rng, run, run_tests, same
from references import KERNELS, softmax

SAMPLER = KERNELS / "sampler.kiln"
# Small enough that short rows take every path: several steps, and cuts beyond the leaders.
SMALL = ["-DLEADERS=8", "-DCHUNK=4", "-DSTEP=64", "-DMOST_LINES=16"]
# Temperature, top-k, top-p and min-p.
SETTINGS = [(0, 0, 1, 0), (1, 0, 1, 0), (0.7, 5, 1, 0), (2, 40, 1, 0), (1, 0, 0.3, 0)]
SETTINGS += [(1.5, 0, 0.9, 0), (1, 6, 0.8, 0), (3, 100, 0.6, 0), (1, 0, 1, 0.05), (1, 999, 0, 0)]


def distribution(logits, temperature, k, p, min_p):
    logits = np.where(np.isnan(logits), -np.inf, logits)
    if temperature == 0 or logits.max() == -np.inf:
        return np.eye(len(logits))[logits.argmax()]
    weights = np.exp((logits - logits.max()) / temperature)
    larger = logits[None, :] > logits[:, None]
    weights *= larger.sum(1) < (k or len(logits))
    weights *= (larger @ weights < p * weights.sum()) | ~larger.any(1) | (p >= 1)
    weights *= weights >= min_p
    return weights / weights.sum()


def by_name(settings):
    temperatures, k, p, min_p = np.array(settings).T
    return {"temperatures": temperatures, "top_k": k.astype(int), "top_p": p, "min_p": min_p}


def assert_follows(tokens, chances):
    """A chi-squared test on bins of at least 5 expected draws, at 5 standard deviations."""
    assert (chances[tokens] > 0).all()
    order = np.argsort(-chances)
    bins = np.empty(len(chances), int)
    bins[order] = np.unique(
        (chances[order].cumsum() - chances[order]) * len(tokens) // 10, return_inverse=True
    )[1]
    expected = np.bincount(bins, chances) * len(tokens)
    found = np.bincount(bins[tokens], minlength=len(expected))
    large = expected >= 5
    statistic = ((found - expected)[large] ** 2 / expected[large]).sum()
    assert statistic < large.sum() + 5 * np.sqrt(2 * large.sum()), (statistic, large.sum())


def test_probabilities():
    logits = (2 * normal(len(SETTINGS) + 2, 333)).round(1).astype(np.float32).astype(float)
    logits[-2], logits[-1, 3:], logits[1, 7] = -np.inf, -np.inf, np.nan
    settings = [*SETTINGS, (1, 0, 1, 0), (1, 20, 0.99, 0)]
    found = run(SAMPLER, "probabilities", *SMALL, verify=False, logits=logits, **by_name(settings))
    for row, own, y in zip(logits, settings, found["y"], strict=True):
        close(y, distribution(row, *own), what=str(own))


def test_draws_follow_the_distribution():
    logits, count = 1.5 * normal(90), 200
    settings = [(0, 0, 1, 0), (0.7, 5, 1, 0), (1.5, 0, 0.9, 0), (3, 0, 0.25, 0.3)]
    rows = np.arange(count * len(settings))
    found = run(
        SAMPLER,
        "sample_requests",
        *SMALL,
        "-DTRIES=2",
        verify=False,
        logits=np.tile(logits, (len(rows), 1)),
        seeds=rows % 7,
        steps=rows // 7,
        **by_name(np.repeat(settings, count, 0)),
    )
    same(found["steps"], rows // 7 + 1)
    for own, tokens in zip(settings, found["tokens"].reshape(-1, count), strict=True):
        assert_follows(tokens, distribution(logits, *own))


def test_log_probabilities_and_penalties():
    logits, tokens = normal(3, 333), np.array([5, 332, 0])
    found = run(SAMPLER, "top_log_probabilities", *SMALL, logits=logits, tokens=tokens)
    logs, order = np.log(softmax(logits)), np.argsort(-logits)[:, :8]
    close(found["chosen"], logs[np.arange(3), tokens])
    close(found["tops"], np.take_along_axis(logs, order, 1))
    same(found["top_tokens"], order)

    counts, in_prompt = rng.integers(0, 3, (3, 333)), rng.random((3, 333)) < 0.3
    penalties = {"repetition": 1.25, "frequency": 0.5, "presence": 2}
    found = run(SAMPLER, "penalize", logits=logits, counts=counts, in_prompt=in_prompt, **penalties)
    factors = np.where(in_prompt | (counts > 0), 1.25 ** -np.sign(logits), 1)
    close(found["logits"], logits * factors - 0.5 * counts - 2 * (counts > 0))


def test_verified_drafts_follow_the_targets():
    count = 600
    targets = softmax(normal(3, 70))
    proposals = softmax(np.log(targets[:2]) + 0.7 * normal(2, 70))
    drafts = np.stack([rng.choice(70, count, p=each) for each in proposals], 1)
    found = run(
        SAMPLER,
        "verify_drafts",
        *SMALL,
        verify=False,
        drafts=drafts,
        proposals=np.tile(proposals, (count, 1, 1)),
        targets=np.tile(targets, (count, 1, 1)),
        seeds=np.arange(count),
        steps=3,
    )
    tokens, accepted = found["tokens"], found["accepted"]
    for place, chances in enumerate(targets):
        assert_follows(tokens[accepted >= place, place], chances)
        assert (tokens[accepted < place, place] == -1).all()
    same(tokens[accepted == 2, :2], drafts[accepted == 2])
    close((accepted > 0).mean(), np.minimum(targets[0], proposals[0]).sum(), 0.05)


run_tests(globals())
