/** Reads typed numbers and lengths of time. Text that could be misread is refused, never guessed at. */

import { BigInteger } from "@/api/json";

/** Empty text gives neither a value nor a problem. */
interface Reading<T> {
  value?: T;
  problem?: string;
}

/** The server keeps integers of 64 bits. */
const [LEAST, MOST] = [-(2n ** 63n), 2n ** 64n - 1n];

/** Removes the marks between thousands, and makes a decimal comma a point. */
function plainly(text: string) {
  if (/^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) return text.replaceAll(",", "");
  if (/^-?[1-9]\d{0,2}(\s\d{3})+([.,]\d*)?$|^-?[1-9]\d{0,2}(\.\d{3})+,\d+$/.test(text))
    return text.replace(text.includes(",") ? /[\s.]/g : /\s/g, "").replace(",", ".");
  return text.replace(",", ".");
}

const significant = (number: string) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

export function readNumber(typed: string, allowDecimal = false): Reading<number | BigInteger> {
  const text = typed.trim().replace(/^\+/, "").replace("−", "-");
  if (!text) return {};
  const plain = plainly(text);
  if (allowDecimal && /^-?[1-9]\d{0,2},\d{3}$/.test(text)) {
    const fraction = Number(text.replace(",", "."));
    return { problem: `This could be ${plain} or ${fraction}. Write it without the comma.` };
  }
  if (/^-?\d+$/.test(plain)) {
    const whole = BigInt(plain);
    if (whole < LEAST || whole > MOST) return { problem: "This number is too large." };
    const value = Number(whole);
    return { value: Number.isSafeInteger(value) ? value : new BigInteger(String(whole)) };
  }
  if (!allowDecimal) return { problem: "Expected a whole number." };
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain))
    return { problem: "Expected a number, such as 2.5." };
  const value = Number(plain);
  return significant(String(value)) === significant(plain)
    ? { value }
    : { problem: "This number has more digits than can be kept." };
}

/** Each unit in milliseconds, largest first. */
const UNITS = { w: 604_800_000, d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
export type Unit = keyof typeof UNITS;
export const UNIT_NAMES = {
  ms: "ms",
  s: "seconds",
  m: "minutes",
  h: "hours",
  d: "days",
  w: "weeks",
};

/** 1.5 hours as `90m`: the server takes no fraction of a day or a week. */
export function readDuration(text: string, unit: Unit): Reading<string> {
  const { value, problem } = readNumber(text, true);
  if (value === undefined) return { problem };
  if (Number(value) < 0) return { problem: "It cannot be negative." };
  // Rounding to 15 digits removes the error of binary fractions, as in 1.1 × 1000.
  const ms = Number((Number(value) * UNITS[unit]).toPrecision(15));
  const fitting = Object.entries(UNITS).find(([, size]) => size <= UNITS[unit] && ms % size === 0);
  return fitting
    ? { value: `${ms / fitting[1]}${fitting[0]}` }
    : { problem: "It must be a whole number of milliseconds." };
}

const PART = /(\d+(?:\.\d+)?)(ms|[smhdw])/g;

/** `1h30m` as 90 minutes. Other spellings, such as `PT1H`, give nothing. */
export function inOneUnit(text = "") {
  const parts = [...text.matchAll(PART)].map(([, amount, unit]) => ({
    amount: Number(amount),
    unit: unit as Unit,
  }));
  const unit = parts.at(-1)?.unit;
  if (!unit || text.replace(PART, "").trim()) return;
  const inUnit = parts.map((part) => part.amount * (UNITS[part.unit] / UNITS[unit]));
  return { unit, amount: inUnit.reduce((sum, amount) => sum + amount) };
}
