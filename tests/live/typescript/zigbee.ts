// Prints the `exposes` of every device definition in zigbee-herdsman-converters, as JSON.

import { prepareDefinition } from "zigbee-herdsman-converters";
import devices from "zigbee-herdsman-converters/devices/index";

const definitions = devices.default.map((partial) => {
  const { model, vendor, description, exposes } = prepareDefinition(partial);
  return {
    model,
    vendor,
    description,
    exposes: typeof exposes === "function" ? exposes({ isDummyDevice: true }, {}) : exposes,
  };
});

console.log(JSON.stringify(definitions));
