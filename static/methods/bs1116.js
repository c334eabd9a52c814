import { sliders } from "./sliders.js";
import { timeline } from "./timeline.js";

export default function mount(form, context) {
  timeline(form, context);
  const task = sliders(form, context);
  return { ...task, complete: () => Object.values(task.answer().ratings).includes(5) };
}
