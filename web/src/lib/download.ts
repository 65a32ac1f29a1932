/** Saves a response under the file name that the server gave. A fetch, unlike a link, can show an error. */
export function download({ data, response }: { data?: Blob; response: Response }) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(data!);
  link.download = /filename="([^"]+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "";
  link.click();
  URL.revokeObjectURL(link.href);
}
