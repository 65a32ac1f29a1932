/** Packs files into a tar archive without reading them: the result is a blob that refers to them. */

export interface NamedFile {
  /** Its path within what was dropped. */
  path: string;
  file: File;
}

const BLOCK = 512;
const utf8 = (text: string) => new TextEncoder().encode(text);
const octal = (value: number, width: number) => value.toString(8).padStart(width - 1, "0");

/** Returns a ustar header block. The real name is in the pax header before it, which has no limit on length. */
function header(type: "0" | "x", size: number, modified: number) {
  const block = new Uint8Array(BLOCK);
  const fields = {
    0: "file",
    100: "0000644",
    124: octal(size, 12),
    136: octal(modified, 12),
    148: " ".repeat(8),
    156: type,
    257: "ustar\x0000",
  };
  for (const [offset, text] of Object.entries(fields)) block.set(utf8(text), Number(offset));
  const checksum = block.reduce((sum, byte) => sum + byte, 0);
  block.set(utf8(`${octal(checksum, 7)}\0`), 148);
  return block;
}

/** Returns a pax record, which begins with its own length in bytes. */
function paxPath(path: string) {
  const rest = utf8(` path=${path}\n`).length;
  const digits = String(rest + String(rest).length).length;
  return utf8(`${rest + digits} path=${path}\n`);
}

const padding = (size: number) => new Uint8Array(-size & (BLOCK - 1));

export function tar(files: NamedFile[]): Blob {
  const members = files.flatMap(({ path, file }) => {
    const [name, modified] = [paxPath(path), Math.max(0, Math.floor(file.lastModified / 1000))];
    return [
      header("x", name.length, modified),
      name,
      padding(name.length),
      header("0", file.size, modified),
      file,
      padding(file.size),
    ];
  });
  return new Blob([...members, new Uint8Array(2 * BLOCK)]);
}
