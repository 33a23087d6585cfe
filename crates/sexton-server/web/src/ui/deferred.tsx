import { useEffect, useState, type ComponentType, type ReactNode } from "react";
import { Loading } from "./states";

/**
 * A component whose script is fetched when it is first needed. React's own `lazy` keeps a
 * fallback up for at least 300 ms, which is longer than most pages take in all.
 */
export function deferred<Props extends object>(
  load: () => Promise<{ default: ComponentType<Props> }>,
  fallback: ReactNode = <Loading />,
) {
  let loaded: { default: ComponentType<Props> } | undefined;
  const preload = async () => (loaded ??= await load());

  function Deferred(props: Props) {
    const [module, setModule] = useState(loaded);
    const [error, setError] = useState<Error>();
    useEffect(() => void preload().then(setModule, setError), []);
    if (error) throw error;
    return module ? <module.default {...props} /> : fallback;
  }
  return Object.assign(Deferred, { preload });
}
