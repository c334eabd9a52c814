"""Pursuit of a DX7 voice: search on a smooth stand-in, and finish on Dexed's engine.

tuning = the pitch envelope and LFO that follow the target's pitch curve        (expression)
hints = the target's partials, sideband pairs and level                         (hints)
drafts = many algorithms and ratios                                             (drafts)
in heats that keep fewer drafts, with more operators and frames:                (racing)
    each draft, side by side, until its share of the budget is spent:
        change a ratio, a detune, the key, the wiring or a breakpoint,          (moves)
            or take a branch from one of the last heat's best drafts
        fit its envelopes by least squares                                      (fitting)
        keep the change if it is little worse
for each finalist:
    round its settings to the instrument's steps, an operator at a time         (rounding)
    check its pitch, and climb by the metric on the engine                      (finishing)
"""
