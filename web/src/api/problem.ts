import type { FieldError, Problem as ProblemBody } from "./schema";

/** Gives a message a capital and a full stop, unless it begins with a name, such as a file's. */
function asSentence(message: string): string {
  if (!/^[a-z]+ /.test(message)) return message;
  const endsInWord = / [a-z]+$/.test(message);
  return message.charAt(0).toUpperCase() + message.slice(1) + (endsInWord ? "." : "");
}

/** An error response from the server (RFC 9457). Status 0 means that there was no response. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly fields: FieldError[] = [],
  ) {
    super(message);
  }

  static async from(response: Response): Promise<Problem> {
    const isJson = response.headers.get("Content-Type")?.includes("json");
    return Problem.of(response.status, (isJson ? await response.json() : {}) as Partial<ProblemBody>);
  }

  static of(status: number, { detail, title, errors }: Partial<ProblemBody>): Problem {
    return new Problem(status, asSentence(detail ?? title ?? `The server answered ${status}.`), errors ?? []);
  }
}

export function fieldErrors(error: unknown): FieldError[] {
  return error instanceof Problem ? error.fields : [];
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof Problem ? error.status : undefined;
}

export function explain(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
