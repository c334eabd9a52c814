// Spoken comments. Without HTTPS there is no microphone, and the typed comment remains.

export default function mount(form, { signal }) {
  const panel = form.querySelector("[data-recorder]");
  if (!navigator.mediaDevices?.getUserMedia || !window.MediaRecorder) return null;
  const [record, finish, discard, status] = panel.children;
  let recorder = null;
  let take = null; // resolves to the recording once it has stopped

  function show(state) {
    const hadFocus = panel.contains(document.activeElement);
    const button = { recording: finish, recorded: discard }[state] ?? record;
    for (const each of [record, finish, discard]) each.hidden = each !== button;
    status.textContent = panel.dataset[state] ?? "";
    if (hadFocus) button.focus();
  }

  async function begin() {
    if (navigator.audioSession) navigator.audioSession.type = "auto";
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    const release = () => stream.getTracks().forEach((track) => track.stop());
    if (signal.aborted || form.inert || take) return release(); // overtaken while asking
    const chunks = [];
    recorder = new MediaRecorder(stream, { audioBitsPerSecond: 48_000 });
    recorder.ondataavailable = ({ data }) => chunks.push(data);
    const limit = setTimeout(stop, 1000 * panel.dataset.seconds);
    take = new Promise((resolve) => (recorder.onstop = resolve)).then(() => {
      clearTimeout(limit);
      release();
      show("recorded");
      const recording = new Blob(chunks, { type: chunks[0]?.type });
      return recording.size ? asText(recording) : null;
    });
    recorder.start();
    show("recording");
  }

  function stop() {
    if (recorder?.state === "recording") recorder.stop();
  }

  record.onclick = () => begin().catch(() => show("refused"));
  finish.onclick = stop;
  discard.onclick = () => {
    take = null;
    show("idle");
  };
  signal.addEventListener("abort", stop);
  panel.hidden = false;
  return {
    take() {
      stop();
      return take;
    },
  };
}

/** As text, a recording can wait in the browser's storage until the server has it. */
function asText(recording) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ type: recording.type, base64: reader.result.split(",").pop() });
    reader.readAsDataURL(recording);
  });
}
