/** The theme and the time zone, which are stored in the browser and not in links. */
import { useSyncExternalStore } from "react";
import type { Zone } from "./time";

const listeners = new Set<() => void>();

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

function preference<T extends string>(name: string, initial: T) {
  let value = (localStorage.getItem(name) as T | null) ?? initial;
  const set = (next: T) => {
    value = next;
    localStorage.setItem(name, next);
    listeners.forEach((listener) => listener());
  };
  return function usePreference() {
    return [useSyncExternalStore(subscribe, () => value), set] as const;
  };
}

const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

export const useTheme = preference<"light" | "dark">("backtrail.theme", systemTheme);
export const useZone = preference<Zone>("backtrail.zone", "utc");
