import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createQueryClient from "openapi-react-query";
import { Problem, statusOf } from "./problem";
import type { paths } from "./schema";

export const http = createFetchClient<paths>();

http.use({
  async onResponse({ response }) {
    if (!response.ok) throw await Problem.from(response);
  },
  onError: ({ request }) => (request.signal.aborted ? undefined : new Problem(0, "The server cannot be reached.")),
});

export const api = createQueryClient(http);

export const SESSION_KEY = ["session"];

/** Fetches the session again after a 401, since it may have expired or been revoked. */
function recheckSession(error: unknown) {
  if (statusOf(error) === 401) void queries.invalidateQueries({ queryKey: SESSION_KEY });
}

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: recheckSession }),
  mutationCache: new MutationCache({ onError: recheckSession }),
  defaultOptions: {
    // The server may be local, so requests are sent even when the browser reports being offline.
    queries: { retry: false, refetchOnWindowFocus: false, networkMode: "always" },
    mutations: { networkMode: "always" },
  },
});

/** Query options that poll, for data that other users can change. */
export const LIVE = { refetchInterval: 3000 };

/** Like `LIVE`, for an answer that takes the server longer to make. */
export const SLOWLY_LIVE = { refetchInterval: 15_000, refetchOnWindowFocus: true };

/** Options for a list that pages by cursor. */
export const PAGED = {
  initialPageParam: null as string | null,
  getNextPageParam: (page: { next_cursor?: string | null }) => page.next_cursor,
};

/** The query that asks for secrets as they are stored. It takes an analyst, and is audited. */
export const UNMASKED = { mask: false };
