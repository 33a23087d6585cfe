import react from "@vitejs/plugin-react";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";

/** Writes a `.gz` and a `.br` beside each text file, for the server to choose from. */
const precompress: Plugin = {
  name: "precompress",
  writeBundle({ dir = "" }, bundle) {
    for (const [name, file] of Object.entries(bundle)) {
      if (!/\.(js|css)$/.test(name)) continue;
      const bytes = file.type === "chunk" ? file.code : file.source;
      const params = { [constants.BROTLI_PARAM_QUALITY]: 9 };
      writeFileSync(join(dir, `${name}.gz`), gzipSync(bytes, { level: 9 }));
      writeFileSync(join(dir, `${name}.br`), brotliCompressSync(bytes, { params }));
    }
  },
};

export default defineConfig({
  // Scripts and styles find each other by relative URLs, so the server can put them under any path.
  base: "./",
  plugins: [react(), precompress],
  resolve: { tsconfigPaths: true },
  // The server puts a fresh nonce in its place, for the styles that libraries add as they run.
  html: { cspNonce: "STYLE_NONCE" },
  build: {
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": process.env.SEXTON_URL ?? "http://127.0.0.1:7370" } },
});
