export { default } from "./scales.js";
