/** JSON that keeps integers too large for a JavaScript number, such as 64-bit ids. */

declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
}

/** An integer beyond 2^53. `JSON.stringify` writes it as a number, with all of its digits. */
export class BigInteger {
  constructor(readonly digits: string) {}

  toJSON() {
    return JSON.rawJSON(this.digits);
  }

  toString() {
    return this.digits;
  }

  valueOf() {
    return Number(this.digits);
  }
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }) {
  const { source = "" } = context ?? {};
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? new BigInteger(source) : value;
}

/** Use this in place of `JSON.parse` for anything that may hold a user's values. */
export function parseJson(text: string): unknown {
  // A reviver makes parsing much slower, and few texts need one.
  return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
}
