type Press = Pick<KeyboardEvent, "key" | "code" | "ctrlKey" | "metaKey" | "altKey">;

const BRACKETS: Record<string, string> = { BracketLeft: "[", BracketRight: "]" };

/**
 * Returns the character that a key press types, in lower case, so that shortcuts follow the user's layout. A letter of
 * another script stands for the Latin one in the same place. With Ctrl or Cmd the result is such as `mod+z`.
 */
export function typedKey({ key = "", code, ctrlKey, metaKey, altKey }: Press): string {
  const isOtherScript = /^[^\p{Script=Latin}\P{L}]$/u.test(key);
  const typed = (isOtherScript ? (BRACKETS[code] ?? code.replace("Key", "")) : key).toLowerCase();
  // Many layouts need AltGr or Option for punctuation, and Windows reports AltGr as Ctrl with Alt.
  if (altKey) return /^\p{P}$/u.test(typed) ? typed : `alt+${typed}`;
  return ctrlKey || metaKey ? `mod+${typed}` : typed;
}
