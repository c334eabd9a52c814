export { sliders as default } from "./sliders.js";
