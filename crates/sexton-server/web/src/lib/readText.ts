const MAX_MIB = 1;

/**
 * Decodes a file as the server would: UTF-8, or UTF-16 with a byte order mark. The browser's own
 * readers would silently replace the letters of any other encoding.
 */
export async function readText(file: File) {
  if (file.size > MAX_MIB << 20)
    throw new Error(`The file ${file.name} is larger than the limit of ${MAX_MIB} MiB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { "255,254": "utf-16le", "254,255": "utf-16be" }[bytes.slice(0, 2).join()];
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [readable = ""] = new TextDecoder(encoding).decode(bytes).split("\uFFFD");
    const line = readable.split(/\r\n?|\n/).length;
    throw new Error(
      `Line ${line} of ${file.name} is not UTF-8 text. Save the file with the encoding UTF-8.`,
    );
  }
}
