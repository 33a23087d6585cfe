/** The nonce that a `<style>` element needs to pass the content security policy. */
export const styleNonce =
  document.querySelector<HTMLElement>("meta[property=csp-nonce]")?.nonce ?? "";

// The library that locks scrolling behind a dialog reads the nonce from this global.
Object.assign(window, { __webpack_nonce__: styleNonce });
