// The answers of `/api/v1`, as far as the console reads them. `src/api/openapi.json` says what each field means.

export type Listed<T> = { items: T[]; total: number };
export type Walked<T> = { items: T[]; next: string | null };

export interface Session {
  user: string | null;
  role: "administrator" | "viewer" | "user";
  has_users: boolean;
  name: string;
  version: string;
  state: "starting" | "standing-by" | "serving" | "stopping";
  state_reason: string | null;
}

export type Counts = Record<"enqueued" | "dispatched" | "dequeued" | "expired", number>;
export type Rights = Record<"read" | "write" | "admin", boolean>;

export interface Space {
  store_bytes: number;
  store_limit_bytes: number | null;
  at_store_limit: boolean;
  disk_full: boolean;
}

export interface Overview extends Space {
  id: string;
  started_at_ms: number;
  now_ms: number;
  counts: Counts;
  depth: number;
  connections: number;
  consumers: number;
  producers: number;
  memory_bytes: number;
  memory_limit_bytes: number;
  dropped: Record<string, number>;
  syncs: { count: number; total_ms: number };
}

export interface Obstacle {
  kind: string;
  consumer_id: string | null;
  explanation: string;
}

export interface Backlog {
  depth: number;
  in_flight: number;
  consumers: number;
  store_bytes: number;
  oldest_age_ms: number | null;
  counts: Counts;
  obstacles: Obstacle[];
}

export interface Destination {
  name: string;
  destination: string;
  temporary: boolean;
  producers: number;
}

export interface Queue extends Destination, Backlog {
  paused: boolean;
  dead_letters: boolean;
  stuck: boolean;
}

export interface Topic extends Destination {
  depth: number;
  in_flight: number;
  subscriptions: number;
  counts: Counts;
}

export type Detailed<T> = T & { rights: Rights; consumer_list: Consumer[] };

export interface Subscription extends Backlog {
  client_id: string;
  name: string;
  topic: string;
  selector: string | null;
  no_local: boolean;
  link: boolean;
  rights: Rights;
}

export interface Consumer {
  id: string;
  connection_id: string;
  client_id: string;
  user: string | null;
  destination: string;
  selector: string | null;
  durable_name: string | null;
  browser: boolean;
  exclusive: boolean;
  link: boolean;
  prefetch: number;
  held: number;
  dispatched: number;
  quiet_since_ms: number | null;
}

export interface Connection {
  id: string;
  client_id: string;
  user: string | null;
  address: string | null;
  link: boolean;
  connected_at_ms: number;
  consumers: number;
  producers: number;
  unsent_bytes: number;
}

export type Value =
  | { type: "map"; value: Record<string, Value> }
  | { type: "list"; value: Value[] }
  | { type: "bytes"; value: string }
  | {
      type: "null" | "boolean" | "byte" | "char" | "short" | "int" | "long" | "float" | "double" | "string";
      value: string | number | boolean | null;
    };

export interface Body {
  type: "empty" | "text" | "bytes" | "map" | "stream" | "object" | "blob";
  size_bytes: number;
  compressed: boolean;
  truncated: boolean;
  text?: string | null;
  base64?: string;
  entries?: Record<string, Value>;
  items?: Value[];
  url?: string | null;
  mime_type?: string | null;
  error?: string;
}

export interface Message {
  key: string;
  id: string;
  destination: string;
  original_destination: string | null;
  persistent: boolean;
  priority: number;
  timestamp_ms: number | null;
  expiration_ms: number | null;
  arrival_ms: number;
  due_ms: number | null;
  correlation_id: string | null;
  reply_to: string | null;
  type: string | null;
  group: string | null;
  group_sequence: number;
  user_id: string | null;
  redeliveries: number;
  in_flight: boolean;
  cause: string | null;
  properties: Record<string, Value>;
  properties_truncated: boolean;
  body: Body;
}

export interface Selection {
  keys?: string[];
  selector?: string;
  cause?: string;
}

export interface Progress {
  affected: number;
  skipped: number;
  next: string | null;
}

export interface Cause {
  cause: string;
  count: number;
  example: string;
  origins: { destination: string }[];
  newest_arrival_ms: number;
}

export interface Branch {
  xid: string;
  client_id: string;
  sends: number;
  acknowledgements: number;
}

export interface Holding {
  kind: "queue" | "subscription";
  destination: string;
  client_id: string | null;
  name: string | null;
  depth: number;
  store_bytes: number;
}

export type Storage = Listed<Holding> & Space & Record<"scheduled" | "in_doubt", { messages: number; bytes: number }>;

export interface Federation {
  name: string;
  state: "deployed" | "started" | "stopping" | "stopped";
  links: Link[];
}

export interface Link {
  name: string;
  role: "upstream" | "downstream" | "push";
  url: string;
  state: "connecting" | "connected" | "stopping" | "stopped";
  peer: string | null;
  connections: number;
  demand: Demand[];
  counts: Record<"moved" | "replies" | "filtered" | "skipped" | "dead_lettered", number>;
  stranded: number;
  batches_in_doubt: number;
  last_error: { at_ms: number; cause: string } | null;
}

export interface Demand {
  destination: string;
  selector: string | null;
  subscription: string | null;
  open: boolean;
  error: string | null;
}
