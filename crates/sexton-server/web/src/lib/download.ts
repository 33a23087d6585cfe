export function download(name: string, texts: string[]) {
  const href = URL.createObjectURL(new Blob(texts, { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
