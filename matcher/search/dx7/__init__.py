"""Pursuit of a DX7 voice: search on a smooth stand-in, and finish on Dexed's engine.

hints = the target's pitch, partials, sideband pairs and level                  (moves)
drafts = many algorithms and ratios, with envelopes fitted by least squares     (drafts)
in heats that keep fewer drafts, and measure more frames:                       (racing)
    each draft, side by side, until its share of the budget is spent:
        change a ratio, a detune, the wiring or a breakpoint                    (moves)
        fit its envelopes again, and keep the change if it is little worse
for each finalist:
    round its settings to the instrument's steps, one at a time                 (rounding)
    tune it, add vibrato or a glide, and climb by the metric on the engine      (finishing)
"""
