import { createQuerySerializer } from "openapi-fetch";
import { Problem } from "@/api/problem";
import type { ImportStatus } from "@/api/schema";
import { tar, type NamedFile } from "./tar";

const LARGEST_UPLOAD = 2 ** 30;

/** Names a drop after its one file or folder, or else after its first file. */
export function nameOf(files: NamedFile[]): string {
  const [first = "", ...others] = new Set(files.map(({ path }) => path.split("/")[0]));
  return others.length ? `${first.slice(0, 200)} and ${others.length} more` : first;
}

interface Options {
  host?: string;
  timezone?: string;
  signal: AbortSignal;
  onProgress: (fraction: number) => void;
}

/** Sends files as one import, and returns the name of its dataset. Unlike `fetch`, XMLHttpRequest reports progress. */
export function upload(files: NamedFile[], { signal, onProgress, ...query }: Options): Promise<string> {
  const [only] = files;
  const name = nameOf(files);
  // The server puts the upload's name before each path, so one folder's own name is left out.
  const members = files.map(({ path, file }) => ({
    path: path.startsWith(`${name}/`) ? path.slice(name.length + 1) : path,
    file,
  }));
  const body = only && files.length === 1 && only.path === only.file.name ? only.file : tar(members);
  return new Promise((resolve, reject) => {
    if (body.size > LARGEST_UPLOAD)
      throw new Error("An upload may be 1 GiB at most. Compress it, or use backtrail import.");
    const request = new XMLHttpRequest();
    request.open("POST", `/api/v1/imports?${createQuerySerializer()({ ...query, name, background: true })}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = () => {
      if (request.status === 202) resolve((request.response as ImportStatus).dataset);
      else reject(Problem.of(request.status, (request.response as object | null) ?? {}));
    };
    request.onerror = () => reject(new Problem(0, "The server cannot be reached, or a file cannot be read."));
    request.onabort = () => reject(new Error("The upload was cancelled."));
    signal.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}
