giPitch = $pitch ; in hertz, at which the patch sounds as it is
giFundamental = $fundamental ; carriers and modulators are multiples of this
giGain = $gain
giStep = $step ; seconds from one point of the pitch curve to the next

; A held key runs back and forth between giRepeat and giRelease, dying away at the rate giDecay.
; Letting go plays what lies between giRelease and giEnd.
giRepeat = $repeat
giRelease = $release
giEnd = $seconds
giDecay = $decay

; Every envelope has a level for each of giTimes, which are in seconds.
$data

; An envelope at aPlace, scaled by its own fall from giRelease to aEnding.
opcode Envelope, a, i[]aa
  iLevels[], aPlace, aEnding xin
  iBefore bpf giRelease, giTimes, iLevels
  aHeld bpf aPlace, giTimes, iLevels
  aAfter bpf aEnding, giTimes, iLevels
  aScaled = (aHeld + 1e-9) * aAfter / (iBefore + 1e-9)
  xout min:a(aScaled, max:a(aHeld, aAfter))
endop

; A carrier and its modulator. Phases are in turns.
opcode Element, a, aiiaii
  aHertz, iCarrier, iModulator, aIndex, iCarrierPhase, iModulatorPhase xin
  iTurn = 8 * taninv(1)
  aSwing = aIndex * sin(iTurn * phasor:a(aHertz * iModulator, iModulatorPhase))
  xout sin(iTurn * phasor:a(aHertz * iCarrier, iCarrierPhase) + aSwing)
endop

; p4 is the pitch in hertz, and p5 the velocity: 100 is the patch's own level.
instr 1
  midinoteoncps p4, p5
  xtratim giEnd - giRelease
  iRatio = p4 / giPitch

  aTime line 0, 1, 1
  kLetGo init 1e9
  if release:k() == 1 then
    kLetGo = min:k(kLetGo, k(aTime))
  endif
  aDown limit aTime, 0, kLetGo
  aLate limit aDown, giRelease, 1e9
  aPlace = aDown - aLate + mirror:a(aLate, giRepeat, giRelease)
  aEnding = giRelease + aTime - aDown

  iPoints[] genarray 0, lenarray(giCents) - 1
  aCents bpf (aPlace + aTime - aDown) / giStep, iPoints, giCents
  aHertz = giFundamental * iRatio * cent(aCents)
  aLoop phasor iRatio * 44100 / $loop
  aSum = 0

$voices
  out aSum * exp(giDecay * (giRelease - aLate)) * giGain * p5 / 100
endin
