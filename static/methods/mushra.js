import { sliders } from "./sliders.js";
import { timeline } from "./timeline.js";

export default function mount(form, context) {
  timeline(form, context);
  return sliders(form, context);
}
