const whole = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact" });
const cents = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });
const fine = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumFractionDigits: 4,
});
const tiny = new Intl.NumberFormat("en-US", {
  style: "currency",
  currency: "USD",
  maximumSignificantDigits: 2,
});

export const number = (value: number) => whole.format(value);
export const compact = (value: number) => short.format(value);
/** Below a dollar, whole cents would make a call of 1.4 cents, or a cap of 4.5, look like another. */
export const dollars = (value: number) =>
  (value > 0 && value < 0.01 ? tiny : value < 1 ? fine : cents).format(value);
export const count = (value: number, noun: string, plural = `${noun}s`) =>
  `${number(value)} ${value === 1 ? noun : plural}`;

export function bytes(size: number) {
  const power = Math.min(3, Math.floor(Math.log2(size || 1) / 10));
  const amount = (size / 1024 ** power).toFixed(1);
  return power ? `${amount} ${["KiB", "MiB", "GiB"][power - 1]}` : count(size, "byte");
}

/** A text as it is, or any other value as JSON on one line. */
export const asText = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value);
export const shorten = (text: string, most = 200) =>
  text.length > most ? `${text.slice(0, most)}…` : text;

/** The server's messages start in lower case where they follow a field's name. */
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
/** A key such as `max_per_hour`, in words. */
export const words = (key: string) => sentence(key.replaceAll("_", " "));
/** A step, or one of its items. */
export const stepName = ({ step, item }: { step: string; item?: number | null }) =>
  typeof item === "number" ? `${step}[${item}]` : step;
export const percent = (share: number) => `${share * 100}%`;
export const range = (length: number) => Array.from({ length }, (_, index) => index);
