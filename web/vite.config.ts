import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vitest/config";

/** Writes a gzip copy of each script and style sheet, which the server sends to a browser that takes it. */
const precompress: Plugin = {
  name: "precompress",
  generateBundle: {
    order: "post",
    async handler(_, bundle) {
      for (const file of Object.values(bundle).filter(({ fileName }) => /\.(js|css)$/.test(fileName))) {
        const plain = new Blob([file.type === "chunk" ? file.code : (file.source as BlobPart)]);
        const source = await new Response(plain.stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
        this.emitFile({ type: "asset", fileName: `${file.fileName}.gz`, source: new Uint8Array(source) });
      }
    },
  },
};

export default defineConfig({
  plugins: [react(), precompress],
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../api/backtrail_api/static",
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 900,
    reportCompressedSize: false,
    // React Flow brings a directive for a compiler that we do not run.
    rolldownOptions: {
      onLog: (level, log, report) => void (log.code === "MODULE_LEVEL_DIRECTIVE" || report(level, log)),
    },
  },
  server: { proxy: { "/api": "http://127.0.0.1:8750" } },
  // A zone with a half-hour offset exposes any mix-up of local time and UTC.
  test: { env: { TZ: "Asia/Kolkata" } },
});
