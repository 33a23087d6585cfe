/** What a `<style>` element needs to pass the content security policy. */
export const styleNonce =
  document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";

// The scroll lock of dialogs looks for it under this name.
Object.assign(window, { __webpack_nonce__: styleNonce });
