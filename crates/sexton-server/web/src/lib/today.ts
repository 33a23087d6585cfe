import { isoDate } from "./time";

/** Today's date in a zone. The viewer's zone stands in for one that the browser does not know. */
export function today(timeZone?: string | null) {
  try {
    return new Date().toLocaleDateString("sv-SE", { timeZone: timeZone ?? undefined });
  } catch {
    return isoDate();
  }
}
