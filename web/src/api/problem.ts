/** An error response from the server (RFC 9457). Status 0 means that there was no response. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  static async from(response: Response): Promise<Problem> {
    const isJson = response.headers.get("Content-Type")?.includes("json");
    const body = (isJson ? await response.json() : {}) as { title?: string; detail?: string };
    return new Problem(response.status, body.detail ?? body.title ?? `The server answered ${response.status}.`);
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof Problem ? error.status : undefined;
}

export function explain(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
