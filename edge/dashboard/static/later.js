// What the fleet's page does not need for its first paint. It is loaded straight afterwards.

export { openCorrection } from "./correction.js";
export { DevicePage } from "./device.js";
export { explain } from "./glossary.js";
export { askForPassword } from "./session.js";
