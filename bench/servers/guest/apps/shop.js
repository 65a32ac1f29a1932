// A web application for Node. It runs what /run is given, and writes the file that /write names in its thread pool.
const { exec } = require("node:child_process");
const { writeFile } = require("node:fs");

const server = require("node:http").createServer((request, response) => {
  const [path, query = ""] = request.url.split("?");
  const answer = () => response.end("ok\n");
  if (path === "/run") exec(decodeURIComponent(query), answer);
  else if (path === "/write") writeFile(decodeURIComponent(query), "x", answer);
  else setTimeout(answer, 2);
});
server.keepAliveTimeout = 600_000;
server.listen(3000);
