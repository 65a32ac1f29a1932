import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import "./ui/index.css";
import { queries } from "./api/client";
import { warmUp } from "./features/canvas/engine";
import { SESSION_QUERY } from "./features/session/session";
import { App } from "./features/shell/App";

// The server and the layout's worker get to work before the first render, and not after it.
void queries.prefetchQuery(SESSION_QUERY);
if (/^\/(trace|incidents\/|cases\/\d+\/evidence)/.test(location.pathname)) warmUp();

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
