"""The finding that stated probabilities are off."""

import truescore as ts


def test_doubled_risks_of_a_rare_event_are_miscalibrated(rng):
    """It predicts 400 events where 200 occur."""
    risk = rng.beta(2, 98, 10_000)
    ev = ts.evaluate(rng.random(10_000) < risk, y_score=2 * risk)
    assert "miscalibrated" in [finding.code for finding in ev.findings]
