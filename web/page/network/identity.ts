// This browser's key, and the host that it has paired with. IndexedDB keeps them for each origin.

import type { StoredHost } from "../../pkg/ondine";

const DATABASE = "ondine";
const STORE = "pairing";
const KEYS = "keys";
const HOST = "host";

export class Identity {
  private constructor(
    private readonly privateKey: CryptoKey,
    readonly publicKey: Uint8Array,
    readonly host: StoredHost | undefined,
  ) {}

  /** Makes the key the first time. Where nothing can be stored, it lasts as long as the page. */
  static async load(): Promise<Identity> {
    // No script can export the private key, so it can be used here but not copied.
    const fresh = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]);
    const stored = transact(async (store) => {
      // One transaction reads and writes, so that two tabs that start together agree on one key.
      const keys = await result<CryptoKeyPair | undefined>(store.get(KEYS));
      if (!keys) store.put(fresh, KEYS);
      return { keys: keys ?? fresh, host: await result<StoredHost | undefined>(store.get(HOST)) };
    });
    const { keys, host } = await stored.catch(() => ({ keys: fresh, host: undefined }));
    const publicKey = new Uint8Array(await crypto.subtle.exportKey("raw", keys.publicKey));
    return new Identity(keys.privateKey, publicKey, host);
  }

  async sign(bytes: BufferSource): Promise<Uint8Array> {
    return new Uint8Array(await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, this.privateKey, bytes));
  }

  async storeHost(host: StoredHost): Promise<void> {
    await transact((store) => result(store.put(host, HOST)));
  }
}

/** Runs `work` in one transaction, and resolves when that has been committed. */
async function transact<T>(work: (store: IDBObjectStore) => Promise<T>): Promise<T> {
  const opening = indexedDB.open(DATABASE, 1);
  opening.onupgradeneeded = (): unknown => opening.result.createObjectStore(STORE);
  const database = await result(opening);
  const transaction = database.transaction(STORE, "readwrite");
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = (): void => reject(transaction.error);
  });
  // This waits for the transaction to finish.
  database.close();
  const [value] = await Promise.all([work(transaction.objectStore(STORE)), committed]);
  return value;
}

function result<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = (): void => resolve(request.result);
    request.onerror = (): void => reject(request.error);
  });
}
