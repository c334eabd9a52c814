import mount from "./scales.js";

export default mount;
