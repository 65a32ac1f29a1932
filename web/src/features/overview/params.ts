import { text, writeParams, type Values } from "@/lib/params";

/** What an overview is about. `session` is a selector for any process of the session. */
export const SCOPE = { host: text, user: text, session: text, since: text, until: text };

export type Scope = Values<typeof SCOPE>;

export function overviewLink(scope: Partial<Scope>): string {
  return `/?${writeParams(SCOPE, scope)}`;
}
