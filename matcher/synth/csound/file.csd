<CsoundSynthesizer>
; $title, an FM patch from matcher.
;   csound FILE.csd -o out.wav      plays the score at the end into a file
;   csound FILE.csd -M0             plays from a MIDI keyboard, if the score is replaced by "f 0 z"
<CsOptions>
-odac -d
</CsOptions>
<CsInstruments>
sr = 44100
ksmps = $block
nchnls = 1
0dbfs = 1
massign 0, 1

$instrument</CsInstruments>
<CsScore>
; start, seconds until the key is let go, hertz, velocity
i 1 0 $note
e $seconds
</CsScore>
</CsoundSynthesizer>
