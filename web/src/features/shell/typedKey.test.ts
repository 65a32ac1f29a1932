import { expect, test } from "vitest";
import { typedKey } from "./typedKey";

test.each([
  ["German slash", { key: "/", code: "Digit7" }, "/"],
  ["German Z", { key: "z", code: "KeyY" }, "z"],
  ["German bracket with AltGr", { key: "[", code: "Digit8", ctrlKey: true, altKey: true }, "["],
  ["Russian key in J's place", { key: "о", code: "KeyJ" }, "j"],
  ["Caps Lock", { key: "M", code: "KeyM" }, "m"],
  ["the browser's Find", { key: "f", code: "KeyF", ctrlKey: true }, "mod+f"],
  ["the browser's menu", { key: "f", code: "KeyF", altKey: true }, "alt+f"],
])("%s", (_, press, expected) => {
  expect(typedKey({ ctrlKey: false, metaKey: false, altKey: false, ...press })).toBe(expected);
});
