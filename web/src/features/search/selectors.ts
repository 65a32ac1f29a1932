/** Each kind of selector, with an example of its value and what it finds. */
export const SELECTORS = {
  file: ["/etc/passwd", "A file, by any name it has had; * matches a part"],
  exe: ["curl", "Every run of a program, by its name or path"],
  cmd: ["chmod +x", "Processes whose command line holds the text"],
  ip: ["192.0.2.0/24", "A remote end or a network; a port is optional"],
  dns: ["example.org", "Connections to a name"],
  sha256: ["HEX", "A file's content"],
  pid: ["412", "A process"],
  user: ["www-data", "What ran as a user"],
  session: ["7", "The processes of a login session"],
  host: ["web1", "All that a host recorded"],
  key: ["exec_watch", "What an audit rule with this key logged"],
  container: ["ID", "A container's processes"],
  flow: ["IP:PORT-IP:PORT", "One connection, either way round"],
  community: ["1:…", "A Community ID from a sensor"],
  incident: ["ID", "Where an incident starts"],
  alert: ["ID", "What an alert is about"],
  id: ["HEX", "One node"],
} as const;

/** Returns the value of a selector, or undefined if the text is none. */
export function selectorValue(text: string): string | undefined {
  const [, kind = "", value] = /^["']?(\w+):(.*)/s.exec(text) ?? [];
  return Object.hasOwn(SELECTORS, kind.toLowerCase()) ? value : undefined;
}

export function isSelector(text: string): boolean {
  return selectorValue(text) !== undefined;
}
