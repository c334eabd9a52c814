import { timeline } from "./timeline.js";

export default function mount(form, context) {
  timeline(form, context);
  form.querySelector('[data-play="target"]').dataset.key = "X";
  return { answer: () => ({ choice: form.elements.choice.value || null }) };
}
