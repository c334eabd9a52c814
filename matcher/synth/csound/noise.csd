
; The noise is one loop, made when Csound starts. Its level is evened out in every band: each round
; sets all the magnitudes of its spectrogram to 1, and keeps the phases.
opcode Evened, i[], i[]i
  iNoise[], iSize xin
  iOut[] init $loop
  iFrame[] init iSize
  iHann[] genarray 0, iSize - 1
  iHann = sin(iHann * (4 * taninv(1) / iSize)) ^ 2
  iStart = 0
  while iStart < $loop do
    iN = 0
    while iN < iSize do
      iFrame[iN] = iNoise[(iStart + iN) % $loop]
      iN += 1
    od
    iBins[] rfft iFrame * iHann
    iBins[0] = signum(iBins[0])
    iBins[1] = signum(iBins[1])
    iN = 2
    while iN < iSize do
      iMagnitude = sqrt(iBins[iN] * iBins[iN] + iBins[iN + 1] * iBins[iN + 1])
      iBins[iN] = iBins[iN] / iMagnitude
      iBins[iN + 1] = iBins[iN + 1] / iMagnitude
      iN += 2
    od
    iBack[] rifft iBins
    iN = 0
    while iN < iSize do
      iAt = (iStart + iN) % $loop
      iOut[iAt] = iOut[iAt] + iBack[iN] * iHann[iN]
      iN += 1
    od
    iStart += iSize / $overlap
  od
  xout iOut
endop

opcode NoiseSpectrum, i[], i
  iState xin
  iNoise[] init $loop
  iN = 0
  while iN < $loop do
    iState = (iState * $multiplier) % $modulus
    iNoise[iN] = iState / $modulus - 0.5
    iN += 1
  od
  iSizes[] fillarray $sizes
  iN = 0
  while iN < lenarray(iSizes) do
    iNoise Evened iNoise, iSizes[iN]
    iN += 1
  od
  iSpectrum[] rfft iNoise / sqrt(sumarray:i(iNoise * iNoise) / $loop)
  xout iSpectrum
endop

giSpectrum[] NoiseSpectrum $state

; A table of the loop through an equaliser. Its gains are in decibels, evenly spaced in mels.
opcode Equalised, i, i[]
  iGains[] xin
  iCount = lenarray(iGains)
  iCentres[] init iCount
  iFactors[] init iCount
  iN = 0
  while iN < iCount do
    iCentres[iN] = 700 * ((1 + 22050 / 700) ^ (iN / (iCount - 1)) - 1)
    iFactors[iN] = ampdb(iGains[iN])
    iN += 1
  od
  iBins[] init $loop
  iN = 0
  while iN < $loop do
    iGain bpf (iN == 1 ? 22050 : int(iN / 2) * 44100 / $loop), iCentres, iFactors
    iBins[iN] = giSpectrum[iN] * iGain
    iN += 1
  od
  iTable ftgen 0, 0, $loop, -2, 0
  iLoop[] rifft iBins
  copya2ftab iLoop, iTable
  xout iTable
endop
