giPitch = $pitch ; in hertz, at which the patch sounds as it is
giKey = $key ; the frequency of its key, once transposed
giGain = $gain
giTail = $tail ; seconds for which a note may ring once its key is let go

; Each envelope heads for four levels in turn, at four speeds, and for the last when the key is let
; go. Levels are in octaves, of amplitude or of pitch, and speeds in octaves a second.
$data

; An operator's amplitude, in turns of the phase that it modulates. kDip is the tremolo.
opcode Amplitude, a, i[]i[]k
  iLevels[], iSpeeds[], kDip xin
  kLevel, kStage, kWaited init 0, 0, 0
  kStage = release:k() == 1 ? 3 : kStage
  kGoal = iLevels[kStage]
  kStep = iSpeeds[kStage] / kr
  if kGoal > kLevel then ; a rise starts with a jump, and slows as it goes
    kLevel = max(kLevel, $jump)
    kLevel = min(kLevel + (17 - ceil(kLevel)) * kStep, kGoal)
    kWaited = 1
  elseif kGoal < kLevel then
    kLevel = max(kLevel - kStep, kGoal)
    kWaited = 1
  else ; a stage between equal levels is a pause, as long as a fall of one octave
    kWaited += kStep
  endif
  if kLevel == kGoal && kWaited >= 1 && kStage < 2 then
    kStage += 1
    kWaited = 0
  endif
  xout exp(log(2) * (interp(kLevel * (1 - kDip)) - $unity)) * (kLevel > 0.1 ? 1 : 0)
endop

opcode Bend, k, 0
  kBend, kStage init giBends[3], 0
  kStage = release:k() == 1 ? 3 : kStage
  kStep = giBendSpeeds[kStage] / kr
  kBend = limit(giBends[kStage], kBend - kStep, kBend + kStep)
  if kBend == giBends[kStage] && kStage < 2 then
    kStage += 1
  endif
  xout kBend
endop

; A sine wave, with its phase moved by aTurns. Its coarse steps are the DX7's grit.
opcode Operator, a, kaa
  kHertz, aAmp, aTurns xin
  aPhase = (floor(4096 * (phasor:a(kHertz) + aTurns)) + 0.5) / 4096
  xout floor(2048 * aAmp * sin(8 * taninv(1) * aPhase)) / 2048
endop

; Algorithm $algorithm, a sample at a time, since feedback is the mean of the last two.
opcode Operators, a, kiaaaaaa
  setksmps 1
  kHertz, iDetune, aAmp1, aAmp2, aAmp3, aAmp4, aAmp5, aAmp6 xin
  aNone, aLast init 0, 0
  aFeedback = $feedback * (aLast + delay1(aLast)) / 2
$operators
  aLast = a$fed_back
  xout $carriers
endop

; p4 is the pitch in hertz, and p5 the velocity: 100 is the patch's own level.
; p6, if given, takes the place of giTail.
instr 1
  midinoteoncps p4, p5
  iTail = (p6 > 0 ? p6 : giTail) + 0.01
  xtratim iTail
  iKey = giKey * p4 / giPitch
  iDetune = 2 ^ (0.0209 / 7 * exp(-0.396 * log2(iKey)) * log2(iKey)) ; one step of it

  kPhase phasor $lfo_hertz, $lfo_phase
  $lfo
  kOnset limit (timeinsts() - $wait) / $fade, 0, 1
  kHertz = iKey * 2 ^ (Bend() + $vibrato * kOnset * kLfo)
  kTremolo = $tremolo * kOnset * (1 - kLfo) / 2

$amplitudes
  aSum Operators kHertz, iDetune, aAmp1, aAmp2, aAmp3, aAmp4, aAmp5, aAmp6
  kLeft init iTail
  kLeft -= release:k() / kr
  out aSum / 2 * limit:k(100 * kLeft, 0, 1) * giGain * p5 / 100
endin
