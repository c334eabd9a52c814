import { sliders } from "./sliders.js";
import { timeline } from "./timeline.js";

export default function mount(form, context) {
  timeline(form, context);
  const { answer, complete } = sliders(form, context);
  return { answer, complete: () => complete() && Object.values(answer().ratings).includes(5) };
}
