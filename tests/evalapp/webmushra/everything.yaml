# Every supported type of page, nested random groups, and what webMUSHRA's own parser lets through.
testname: Codecs <b>&amp;</b> more
testId: codec test/1
bufferSize: 2048
stopOnErrors: true
showButtonPreviousPage: true
language: de
remoteService: service/write.php

pages:
  - type: generic
    id: welcome
    name: Welcome
    content: <h3>Please note: it's <b>loud</b></h3><p>2 * 3 <img src="logo.png"></p>
      <ul><li>First: <a href="https://example.org/a">read</a></li></ul>
  - type: consent
    name: Consent
    content:
    mustConsent: true
  - type: volume
    content: Adjust it.	
    stimulus: configs/audio/ref.wav
    defaultVolume: 0.5
  - &mushra
    type: mushra
    id: training
    name: Rate
    content: null
    showWaveform: true
    enableLooping: true
    createAnchor35: true
    reference: configs/audio/ref.wav
    stimuli:
      no: configs/audio/a.wav
      007: configs/audio/a.wav
      1.10: /configs/audio/with%20space.wav
  -
    - random
    -
      - random
      - <<: *mushra
        id: item
      - <<: *mushra
        id: item
        reference: configs/audio/b.wav
    -
      - type: generic
        content: Two tests that stay together.
      - type: bs1116
        id: small
        switchBack: true
        reference: configs/audio/ref.wav
        stimuli: {reference: configs/audio/a.wav, b: configs/audio/b.wav}
      - type: paired_comparison
        id: same
        unforced: I don't know
        reference: configs/audio/ref.wav
        stimuli: {a: configs/audio/a.wav}
    - type: spatial
      id: room
  - type: likert_multi_stimulus
    id: several
    mustRate: true
    mustPlayback: ended
    stimuli: {a: configs/audio/a.wav, b: configs/audio/b.wav}
    response: &down
      - {value: 2, label: Good, img: star.png}
      - {value: 1, label: Bad}
  - type: likert_single_stimulus
    id: single
    maxStimuli: 2
    colour: red
    stimuli: {a: configs/audio/a.wav, b: configs/audio/b.wav, c: configs/audio/ref.wav}
    response:
      - *down
      - [{value: no, label: No}, {value: yes, label: Yes}]
  - type: finish
    name: Thanks
    content: Last: a few questions.
    popupContent: Goodbye.
    showResults: true
    writeResults: true
    questionnaire:
      - {type: text, name: email, label: Email}
      - {type: number, name: age, label: Age, min: 18, max: 99, default: 30, optional: true}
      - type: likert
        name: ears
        label: Ears: trained?
        response: [{value: 0, label: No}, {value: 1, label: Yes}]
      - {type: long_text, name: notes, label: Notes, optional: true}
