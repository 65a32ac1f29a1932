import { useEffect, useEffectEvent } from "react";
import { typedKey } from "./typedKey";

/** Every shortcut: the characters that trigger it, the keys as help shows them, and what they do. */
export const SHORTCUTS = {
  search: [["/"], "/", "Search"],
  help: [["?"], "?", "Show these shortcuts"],
  next: [["j"], "J", "Select the next node or alert"],
  previous: [["k"], "K", "Select the previous node or alert"],
  tick: [["x"], "X", "Tick the alert"],
  details: [["d"], "D", "Move the focus to the details"],
  deselect: [["escape"], "Esc", "Clear the selection"],
  backward: [["b"], "B", "Trace backward from the selection"],
  forward: [["f"], "F", "Trace forward from the selection"],
  causes: [["["], "[", "Add its direct causes"],
  effects: [["]"], "]", "Add its direct effects"],
  malicious: [["m"], "M", "Mark it malicious"],
  benign: [["n"], "N", "Mark it benign"],
  fold: [["z"], "Z", "Fold or unfold what lies behind it"],
  hide: [["h"], "H", "Hide it"],
  undo: [["u", "mod+z"], "U", "Undo"],
  panel: [["1", "2", "3", "4"], "1–4", "Show findings, timeline, processes or table"],
  fit: [["0"], "0", "Fit the graph to the view"],
  tidy: [["t"], "T", "Tidy the layout"],
} as const;

const TAKES_KEYS = "input:not([type=checkbox]), textarea, select";

export function useShortcut(name: keyof typeof SHORTCUTS, action: (key: string) => unknown) {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const key = typedKey(event);
    const isTyping = event.target instanceof Element && event.target.matches(TAKES_KEYS);
    if (isTyping || !SHORTCUTS[name][0].some((wanted) => wanted === key)) return;
    event.preventDefault();
    action(key);
  });
  useEffect(() => {
    document.addEventListener("keydown", onKeyDown);
    return () => document.removeEventListener("keydown", onKeyDown);
  }, []);
}
