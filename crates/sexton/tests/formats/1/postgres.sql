--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: accounts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.accounts (
    id bigint NOT NULL,
    project text NOT NULL,
    body text NOT NULL
);


--
-- Name: accounts_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.accounts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: accounts_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.accounts_id_seq OWNED BY public.accounts.id;


--
-- Name: audit; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.audit (
    id bigint NOT NULL,
    at bigint NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL
);


--
-- Name: audit_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: audit_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;


--
-- Name: concurrency_groups; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.concurrency_groups (
    name text NOT NULL,
    body text NOT NULL
);


--
-- Name: credentials; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.credentials (
    id bigint NOT NULL,
    digest bytea NOT NULL,
    kind text NOT NULL,
    person_id bigint,
    name text,
    role text,
    created_at bigint NOT NULL,
    created_by text NOT NULL,
    expires_at bigint,
    used_at bigint
);


--
-- Name: credentials_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.credentials_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: credentials_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.credentials_id_seq OWNED BY public.credentials.id;


--
-- Name: definitions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.definitions (
    workflow_id bigint NOT NULL,
    revision bigint NOT NULL,
    version bigint,
    saved_at bigint NOT NULL,
    saved_by text NOT NULL,
    deployed_at bigint,
    body text NOT NULL,
    source text NOT NULL
);


--
-- Name: executions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.executions (
    run_id bigint NOT NULL,
    step bigint NOT NULL,
    number bigint NOT NULL,
    attempt bigint NOT NULL,
    status text NOT NULL,
    started_at bigint NOT NULL,
    ended_at bigint NOT NULL,
    reason text,
    message text,
    output text
);


--
-- Name: followers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.followers (
    workflow_id bigint NOT NULL,
    trigger_id text NOT NULL,
    upstream text NOT NULL,
    body text NOT NULL
);


--
-- Name: formats; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.formats (
    number bigint NOT NULL
);


--
-- Name: installation; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.installation (
    id text NOT NULL,
    epoch bigint NOT NULL
);


--
-- Name: ledger; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.ledger (
    day text NOT NULL,
    project text NOT NULL,
    workflow text NOT NULL,
    model text NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost bigint NOT NULL
);


--
-- Name: logs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.logs (
    id bigint NOT NULL,
    run_id bigint NOT NULL,
    step bigint NOT NULL,
    number bigint NOT NULL,
    at bigint NOT NULL,
    stream text NOT NULL,
    text text NOT NULL
);


--
-- Name: logs_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: logs_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.logs_id_seq OWNED BY public.logs.id;


--
-- Name: nodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.nodes (
    id bigint NOT NULL,
    name text NOT NULL,
    body text NOT NULL,
    seen_at bigint NOT NULL,
    lease bigint NOT NULL,
    seat text,
    key_mark text NOT NULL,
    clock_lag bigint DEFAULT 0 NOT NULL,
    pass bigint DEFAULT 0 NOT NULL,
    changes bigint DEFAULT 0 NOT NULL
);


--
-- Name: nodes_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.nodes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: nodes_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.nodes_id_seq OWNED BY public.nodes.id;


--
-- Name: notifications; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.notifications (
    id bigint NOT NULL,
    workflow text NOT NULL,
    trigger_id text NOT NULL,
    kind text NOT NULL,
    run_id bigint,
    title text NOT NULL,
    body text NOT NULL,
    count bigint NOT NULL,
    first_at bigint NOT NULL,
    at bigint NOT NULL,
    read_at bigint
);


--
-- Name: notifications_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.notifications_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: notifications_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.notifications_id_seq OWNED BY public.notifications.id;


--
-- Name: outbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.outbox (
    id bigint NOT NULL,
    target text NOT NULL,
    workflow text NOT NULL,
    trigger_id text NOT NULL,
    kind text NOT NULL,
    run_id bigint,
    title text NOT NULL,
    body text NOT NULL,
    at bigint NOT NULL,
    count bigint DEFAULT 1 NOT NULL,
    tries bigint DEFAULT 0 NOT NULL,
    first_try_at bigint,
    problem text,
    wake_at bigint
);


--
-- Name: outbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: outbox_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.outbox_id_seq OWNED BY public.outbox.id;


--
-- Name: people; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.people (
    id bigint NOT NULL,
    name text NOT NULL,
    folded_name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    disabled bigint DEFAULT 0 NOT NULL,
    password_hash text,
    issuer text,
    subject text,
    created_at bigint NOT NULL,
    last_seen_at bigint
);


--
-- Name: people_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.people_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: people_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.people_id_seq OWNED BY public.people.id;


--
-- Name: purges; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.purges (
    id bigint NOT NULL,
    workflow_id bigint NOT NULL,
    trigger_id text,
    through_run_id bigint NOT NULL
);


--
-- Name: purges_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.purges_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: purges_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.purges_id_seq OWNED BY public.purges.id;


--
-- Name: run_ids; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.run_ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: run_keys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.run_keys (
    workflow_id bigint NOT NULL,
    key text NOT NULL,
    fingerprint bigint NOT NULL,
    run_id bigint NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    id bigint NOT NULL,
    workflow_id bigint NOT NULL,
    line bigint NOT NULL,
    trigger_id text,
    scheduled_for bigint NOT NULL,
    slot bigint,
    status text NOT NULL,
    phase bigint,
    node_id bigint,
    wake_at bigint,
    listed bigint NOT NULL,
    body text NOT NULL
);


--
-- Name: settings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.settings (
    name text NOT NULL,
    body text NOT NULL
);


--
-- Name: signals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.signals (
    id bigint NOT NULL,
    workflow_id bigint NOT NULL,
    node_id bigint,
    wake_at bigint NOT NULL,
    body text NOT NULL
);


--
-- Name: signals_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.signals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: signals_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.signals_id_seq OWNED BY public.signals.id;


--
-- Name: states; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.states (
    id bigint NOT NULL,
    serial bigint DEFAULT 0 NOT NULL,
    wake_at bigint,
    starved_since bigint,
    state text DEFAULT '{}'::text NOT NULL
)
WITH (fillfactor='40');


--
-- Name: tallies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tallies (
    at bigint NOT NULL,
    project text NOT NULL,
    status text NOT NULL,
    runs bigint NOT NULL,
    cost bigint NOT NULL
);


--
-- Name: trigger_counts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trigger_counts (
    project text NOT NULL,
    active bigint NOT NULL,
    paused bigint NOT NULL,
    stopped bigint NOT NULL,
    ended bigint NOT NULL
);


--
-- Name: turns; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.turns (
    target text NOT NULL,
    number bigint DEFAULT 0 NOT NULL,
    leased_until bigint DEFAULT 0 NOT NULL,
    rests_until bigint DEFAULT 0 NOT NULL
);


--
-- Name: vault; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.vault (
    kind text NOT NULL,
    project text NOT NULL,
    name text NOT NULL,
    sealed bytea NOT NULL,
    updated_at bigint NOT NULL,
    updated_by text NOT NULL
);


--
-- Name: workflows; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.workflows (
    id bigint NOT NULL,
    name text COLLATE pg_catalog."C",
    hold text,
    project text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    revision bigint DEFAULT 0 NOT NULL,
    runs_on text DEFAULT ''::text NOT NULL,
    triggers text DEFAULT ''::text NOT NULL,
    trigger_kinds text DEFAULT ''::text NOT NULL,
    file text,
    paused bigint DEFAULT 0 NOT NULL,
    uses_calendars bigint DEFAULT 0 NOT NULL,
    active_triggers bigint DEFAULT 0 NOT NULL,
    paused_triggers bigint DEFAULT 0 NOT NULL,
    stopped_triggers bigint DEFAULT 0 NOT NULL,
    ended_triggers bigint DEFAULT 0 NOT NULL
);


--
-- Name: workflows_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.workflows_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: workflows_id_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.workflows_id_seq OWNED BY public.workflows.id;


--
-- Name: accounts id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts ALTER COLUMN id SET DEFAULT nextval('public.accounts_id_seq'::regclass);


--
-- Name: audit id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);


--
-- Name: credentials id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials ALTER COLUMN id SET DEFAULT nextval('public.credentials_id_seq'::regclass);


--
-- Name: logs id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.logs ALTER COLUMN id SET DEFAULT nextval('public.logs_id_seq'::regclass);


--
-- Name: nodes id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.nodes ALTER COLUMN id SET DEFAULT nextval('public.nodes_id_seq'::regclass);


--
-- Name: notifications id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notifications ALTER COLUMN id SET DEFAULT nextval('public.notifications_id_seq'::regclass);


--
-- Name: outbox id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox ALTER COLUMN id SET DEFAULT nextval('public.outbox_id_seq'::regclass);


--
-- Name: people id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.people ALTER COLUMN id SET DEFAULT nextval('public.people_id_seq'::regclass);


--
-- Name: purges id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.purges ALTER COLUMN id SET DEFAULT nextval('public.purges_id_seq'::regclass);


--
-- Name: signals id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.signals ALTER COLUMN id SET DEFAULT nextval('public.signals_id_seq'::regclass);


--
-- Name: workflows id; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workflows ALTER COLUMN id SET DEFAULT nextval('public.workflows_id_seq'::regclass);


--
-- Data for Name: accounts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.accounts VALUES (1, 'finance', '{"id":1,"project":"finance","allowance":{"cost":100000000000,"tokens":0,"period":{"every":"month","day":1}},"period_start":"2027-01-01","spent":{"input_tokens":7,"cost":250000000},"reserved":{},"notified":0,"waiting":[]}');


--
-- Data for Name: audit; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.audit VALUES (1, 1798907402489382, 'the watched folder', 'deploy', '/tmp/samplec78nvkfy/watched/filed.yaml');
INSERT INTO public.audit VALUES (2, 1798907402544670, 'token:admin', 'PUT /secrets/{name}', '/secrets/BANK?project=finance');
INSERT INTO public.audit VALUES (3, 1798907402551972, 'token:admin', 'PUT /secrets/{name}', '/secrets/HOOK');
INSERT INTO public.audit VALUES (4, 1798907402559599, 'token:admin', 'PUT /targets/{name}', '/targets/ops');
INSERT INTO public.audit VALUES (5, 1798907402565698, 'token:admin', 'PUT /providers/{name}', '/providers/own');
INSERT INTO public.audit VALUES (6, 1798907402572403, 'token:admin', 'PUT /calendars/{name}', '/calendars/plant');
INSERT INTO public.audit VALUES (7, 1798907402576413, 'token:admin', 'POST /blackout-windows', '/blackout-windows (no-fridays)');
INSERT INTO public.audit VALUES (8, 1798907402581372, 'token:admin', 'POST /closures', '/closures/XNYS/2027-03-05');
INSERT INTO public.audit VALUES (9, 1798907402586881, 'token:admin', 'PUT /allowances', '/allowances?project=finance');
INSERT INTO public.audit VALUES (10, 1798907402592576, 'token:admin', 'POST /people', 'editor@example.com, as editor');
INSERT INTO public.audit VALUES (11, 1798907402827102, 'editor@example.com', 'sign-in', 'with a one-time link, from 127.0.0.1');
INSERT INTO public.audit VALUES (12, 1798907403034790, 'token:admin', 'POST /tokens', 'reader, as viewer');
INSERT INTO public.audit VALUES (13, 1798907403251436, 'token:admin', 'PUT /workflows/{name}', '/workflows/payments');
INSERT INTO public.audit VALUES (14, 1798907403259041, 'token:admin', 'PUT /workflows/{name}', '/workflows/payments');
INSERT INTO public.audit VALUES (15, 1798907403265634, 'token:admin', 'PUT /workflows/{name}', '/workflows/report');
INSERT INTO public.audit VALUES (16, 1798907403272039, 'token:admin', 'PUT /workflows/{name}', '/workflows/orders');
INSERT INTO public.audit VALUES (17, 1798907403277314, 'token:admin', 'PUT /workflows/{name}', '/workflows/approved');
INSERT INTO public.audit VALUES (18, 1798907403282381, 'token:admin', 'PUT /workflows/{name}', '/workflows/windowed');
INSERT INTO public.audit VALUES (19, 1798907403287429, 'token:admin', 'PUT /workflows/{name}', '/workflows/broken');
INSERT INTO public.audit VALUES (20, 1798907403292363, 'token:admin', 'PUT /workflows/{name}', '/workflows/retried');
INSERT INTO public.audit VALUES (21, 1798907403297271, 'token:admin', 'PUT /workflows/{name}', '/workflows/resumed');
INSERT INTO public.audit VALUES (22, 1798907403302305, 'token:admin', 'PUT /workflows/{name}', '/workflows/watching');
INSERT INTO public.audit VALUES (23, 1798907403307754, 'token:admin', 'PUT /workflows/{name}', '/workflows/ticking');
INSERT INTO public.audit VALUES (24, 1798907403313752, 'token:admin', 'PUT /workflows/{name}', '/workflows/payments');
INSERT INTO public.audit VALUES (25, 1798907403319167, 'token:admin', 'PUT /workflows/{name}', '/workflows/sketch');
INSERT INTO public.audit VALUES (26, 1798907403325639, 'token:admin', 'POST /workflows/{name}/triggers', '/workflows/payments/triggers');
INSERT INTO public.audit VALUES (27, 1798907403334233, 'token:admin', 'POST /workflows/{name}/triggers/{id}/pause', '/workflows/payments/triggers/schedule-1/pause');
INSERT INTO public.audit VALUES (28, 1798907403339488, 'token:admin', 'POST /workflows/{name}/triggers/{id}/pause', '/workflows/payments/triggers/close/pause');
INSERT INTO public.audit VALUES (29, 1798907403344493, 'token:admin', 'POST /workflows/{name}/triggers/{id}/pause', '/workflows/payments/triggers/extra/pause');
INSERT INTO public.audit VALUES (30, 1798907403349591, 'token:admin', 'POST /workflows/{name}/runs', '/workflows/payments/runs');
INSERT INTO public.audit VALUES (31, 1798907403416877, 'token:admin', 'POST /workflows/{name}/runs', '/workflows/broken/runs');
INSERT INTO public.audit VALUES (32, 1798907403477039, 'token:admin', 'POST /workflows/{name}/runs', '/workflows/approved/runs');
INSERT INTO public.audit VALUES (33, 1798907403483916, 'token:admin', 'POST /workflows/{name}/runs', '/workflows/retried/runs');
INSERT INTO public.audit VALUES (34, 1798907403544783, 'token:admin', 'POST /workflows/{name}/runs', '/workflows/windowed/runs');
INSERT INTO public.audit VALUES (35, 1798907403554256, 'token:admin', 'POST /workflows/{name}/runs', '/workflows/resumed/runs');
INSERT INTO public.audit VALUES (36, 1798907403631032, 'token:admin', 'POST /workflows/{name}/pause', '/workflows/orders/pause');


--
-- Data for Name: concurrency_groups; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.concurrency_groups VALUES ('one', '{"started":1,"waiting":[]}');


--
-- Data for Name: credentials; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.credentials VALUES (1, '\x02451fdcaeaff4eebc13c0878a7850994bb4b0b89adb791a73e8df65fa0df80b', 'link', NULL, '', 'admin', 1798907402543702, '', 1799166602543640, NULL);
INSERT INTO public.credentials VALUES (3, '\xa4b6f6eebab79a83044c2f938bd84dc4b838bd5d43161b7773f26bc9ef3f8607', 'session', 1, NULL, NULL, 1798907402827141, 'editor@example.com', 1800117002827102, NULL);
INSERT INTO public.credentials VALUES (4, '\x8333297b73fc56cbcd6ed391cf0fd9674f0cde20c3b0917122effe01d8cd17ef', 'browser', 1, NULL, NULL, 1798907402827767, 'editor@example.com', 1830443402827102, NULL);
INSERT INTO public.credentials VALUES (5, '\xd9d2ea1079ce702335d1980ac7b826ee32cb2ae741029580108a7dde17c2e598', 'token', NULL, 'reader', 'viewer', 1798907403033689, 'token:admin', NULL, NULL);


--
-- Data for Name: definitions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.definitions VALUES (1, 1, 1, 1798907402489382, 'the watched folder', 1798907402489382, '{"name":"filed","project":"default","triggers":[{"id":"schedule-1","kind":{"schedule":{"timing":{"cron":["0 0 29 2 *"]}}}}],"steps":[{"id":"step-1","kind":{"run":{"script":"echo from a file"}}}]}', 'on: { schedule: { cron: ''0 0 29 2 *'' } }
steps: [{ run: echo from a file }]');
INSERT INTO public.definitions VALUES (2, 1, 1, 1798907403251436, 'token:admin', 1798907403251436, '{"name":"payments","project":"finance","timezone":"Europe/Helsinki","inputs":{"amount":{"type":"integer","default":1}},"triggers":[{"id":"schedule-1","kind":{"schedule":{"timing":{"at":{"times":["09:00:00","14:00:00"],"on":{"weekdays":["mon","tue","wed","thu","fri"]}}},"timezone":"Europe/Helsinki","calendar":{"skip_on":["plant","tenant_blackouts"]}}}},{"id":"close","kind":{"schedule":{"timing":{"cron":["0 18 1 * *"]},"timezone":"Europe/Helsinki"}},"policy":{"budget":{"input_tokens":99}}}],"policy":{"budget":{"cost":5000000000}},"steps":[{"id":"pay","kind":{"run":{"script":"echo ''{\"input_tokens\": 7, \"cost\": 0.25}'' > \"$SEXTON_USAGE\"\necho \"paid $AMOUNT with a key of ${#KEY}\"\n"}},"secrets":["BANK"],"env":[["KEY","{{ secrets.BANK }}"],["AMOUNT","{{ inputs.amount }}"]]},{"id":"tell","kind":{"command":{"argv":["echo","{{ steps.pay.output }}"]}},"needs":[0],"reads":[0]}]}', 'project: finance
timezone: Europe/Helsinki
inputs: { amount: { type: integer, default: 1 } }
on:
  schedule:
    - { at: ["09:00", "14:00"], days: weekdays, calendar: { skip_on: [plant, tenant_blackouts] } }
    - { id: close, cron: "0 18 1 * *", policy: { budget: { input_tokens: 99 } } }
policy: { budget: { cost: 5 } }
steps:
  - id: pay
    env: { KEY: "{{ secrets.BANK }}", AMOUNT: "{{ inputs.amount }}" }
    run: |
      echo ''{"input_tokens": 7, "cost": 0.25}'' > "$SEXTON_USAGE"
      echo "paid $AMOUNT with a key of ${#KEY}"
  - { id: tell, command: [echo, "{{ steps.pay.output }}"] }
');
INSERT INTO public.definitions VALUES (2, 2, 2, 1798907403259041, 'token:admin', 1798907403259041, '{"name":"payments","project":"finance","timezone":"Europe/Helsinki","inputs":{"amount":{"type":"integer","default":1}},"triggers":[{"id":"schedule-1","kind":{"schedule":{"timing":{"at":{"times":["09:00:00","15:00:00"],"on":{"weekdays":["mon","tue","wed","thu","fri"]}}},"timezone":"Europe/Helsinki","calendar":{"skip_on":["plant","tenant_blackouts"]}}}},{"id":"close","kind":{"schedule":{"timing":{"cron":["0 18 1 * *"]},"timezone":"Europe/Helsinki"}},"policy":{"budget":{"input_tokens":99}}}],"policy":{"budget":{"cost":5000000000}},"steps":[{"id":"pay","kind":{"run":{"script":"echo ''{\"input_tokens\": 7, \"cost\": 0.25}'' > \"$SEXTON_USAGE\"\necho \"paid $AMOUNT with a key of ${#KEY}\"\n"}},"secrets":["BANK"],"env":[["KEY","{{ secrets.BANK }}"],["AMOUNT","{{ inputs.amount }}"]]},{"id":"tell","kind":{"command":{"argv":["echo","{{ steps.pay.output }}"]}},"needs":[0],"reads":[0]}]}', 'project: finance
timezone: Europe/Helsinki
inputs: { amount: { type: integer, default: 1 } }
on:
  schedule:
    - { at: ["09:00", "15:00"], days: weekdays, calendar: { skip_on: [plant, tenant_blackouts] } }
    - { id: close, cron: "0 18 1 * *", policy: { budget: { input_tokens: 99 } } }
policy: { budget: { cost: 5 } }
steps:
  - id: pay
    env: { KEY: "{{ secrets.BANK }}", AMOUNT: "{{ inputs.amount }}" }
    run: |
      echo ''{"input_tokens": 7, "cost": 0.25}'' > "$SEXTON_USAGE"
      echo "paid $AMOUNT with a key of ${#KEY}"
  - { id: tell, command: [echo, "{{ steps.pay.output }}"] }
');
INSERT INTO public.definitions VALUES (4, 1, 1, 1798907403265634, 'token:admin', 1798907403265634, '{"name":"report","project":"default","triggers":[{"id":"after-1","kind":{"after":{"workflow":"payments","status":["succeeded"]}}}],"steps":[{"id":"step-1","kind":{"command":{"argv":["echo","{{ trigger.payload.workflow }}"]}}}]}', 'on: { after: { workflow: payments } }
steps: [{ command: [echo, ''{{ trigger.payload.workflow }}''] }]');
INSERT INTO public.definitions VALUES (5, 1, 1, 1798907403272039, 'token:admin', 1798907403272039, '{"name":"orders","project":"default","triggers":[{"id":"order","kind":{"webhook":{"secret":"HOOK","verify":"bearer"}}}],"steps":[{"id":"step-1","kind":{"command":{"argv":["echo","{{ trigger.payload.id }} {{ trigger.payload.note | length }}"]}}}]}', 'on: { webhook: { id: order, secret: HOOK, verify: bearer } }
steps: [{ command: [echo, ''{{ trigger.payload.id }} {{ trigger.payload.note | length }}''] }]');
INSERT INTO public.definitions VALUES (6, 1, 1, 1798907403277314, 'token:admin', 1798907403277314, '{"name":"approved","project":"default","policy":{"confirm":true,"confirm_within":"PT864000H"},"steps":[{"id":"step-1","kind":{"run":{"script":"echo approved"}}}]}', 'policy: { confirm: true, confirm_within: 36000d }
steps: [{ run: echo approved }]');
INSERT INTO public.definitions VALUES (7, 1, 1, 1798907403282381, 'token:admin', 1798907403282381, '{"name":"windowed","project":"default","steps":[{"id":"step-1","kind":{"run":{"script":"echo opened"}}}]}', 'run_window: { time_zone: UTC, regular_hours: [''sun 03:00-03:01''] }
steps: [{ run: echo opened }]');
INSERT INTO public.definitions VALUES (8, 1, 1, 1798907403287429, 'token:admin', 1798907403287429, '{"name":"broken","project":"default","policy":{"dead_letter":["ops"]},"steps":[{"id":"step-1","kind":{"run":{"script":"echo oops >&2; exit 3"}}}]}', 'policy: { dead_letter: [ops] }
steps: [{ run: ''echo oops >&2; exit 3'' }]');
INSERT INTO public.definitions VALUES (9, 1, 1, 1798907403292363, 'token:admin', 1798907403292363, '{"name":"retried","project":"default","policy":{"retries":1,"retry_delay":"PT864000H","max_retry_delay":"PT864000H"},"steps":[{"id":"step-1","kind":{"run":{"script":"false"}}}]}', 'policy: { retries: 1, retry_delay: 36000d, max_retry_delay: 36000d }
steps: [{ run: ''false'' }]');
INSERT INTO public.definitions VALUES (10, 1, 1, 1798907403297271, 'token:admin', 1798907403297271, '{"name":"resumed","project":"default","policy":{"retries":1},"concurrency_group":"one","steps":[{"id":"step-1","kind":{"run":{"script":"[ $SEXTON_ATTEMPT = 2 ] || sleep 600"}}}]}', 'concurrency_group: one
policy: { retries: 1 }
steps: [{ run: ''[ $SEXTON_ATTEMPT = 2 ] || sleep 600'' }]');
INSERT INTO public.definitions VALUES (11, 1, 1, 1798907403302305, 'token:admin', 1798907403302305, '{"name":"watching","project":"default","triggers":[{"id":"disk","kind":{"monitor":{"schedule":{"timing":{"every":"1s"}},"probe":{"id":"probe","kind":{"run":{"script":"echo 1"}}},"matches":"output == ''2''","uncertain":null,"fire":"change"}}}],"steps":[{"id":"step-1","kind":{"run":{"script":"true"}}}]}', 'on: { monitor: { id: disk, every: 1s, probe: { run: echo 1 }, match: output == ''2'' } }
steps: [{ run: ''true'' }]');
INSERT INTO public.definitions VALUES (12, 1, 1, 1798907403307754, 'token:admin', 1798907403307754, '{"name":"ticking","project":"default","triggers":[{"id":"schedule-1","kind":{"schedule":{"timing":{"every":"1s"}}}}],"steps":[{"id":"step-1","kind":{"run":{"script":"true"}}}]}', 'on: { schedule: { every: 1s } }
steps: [{ run: ''true'' }]');
INSERT INTO public.definitions VALUES (2, 3, NULL, 1798907403313752, 'token:admin', NULL, '{"name":"payments","project":"finance","timezone":"Europe/Helsinki","inputs":{"amount":{"type":"integer","default":1}},"triggers":[{"id":"schedule-1","kind":{"schedule":{"timing":{"at":{"times":["09:00:00","15:00:00"],"on":{"weekdays":["mon","tue","wed","thu","fri"]}}},"timezone":"Europe/Helsinki","calendar":{"skip_on":["plant","tenant_blackouts"]}}}},{"id":"close","kind":{"schedule":{"timing":{"cron":["0 18 1 * *"]},"timezone":"Europe/Helsinki"}},"policy":{"budget":{"input_tokens":99}}}],"policy":{"budget":{"cost":5000000000}},"steps":[{"id":"pay","kind":{"run":{"script":"echo ''{\"input_tokens\": 7, \"cost\": 0.25}'' > \"$SEXTON_USAGE\"\necho \"paid $AMOUNT with a key of ${#KEY}\"\n"}},"secrets":["BANK"],"env":[["KEY","{{ secrets.BANK }}"],["AMOUNT","{{ inputs.amount }}"]]},{"id":"tell","kind":{"command":{"argv":["echo","{{ steps.pay.output }}"]}},"needs":[0],"reads":[0]}]}', 'project: finance
timezone: Europe/Helsinki
inputs: { amount: { type: integer, default: 1 } }
on:
  schedule:
    - { at: ["09:00", "15:00"], days: weekdays, calendar: { skip_on: [plant, tenant_blackouts] } }
    - { id: close, cron: "0 18 1 * *", policy: { budget: { input_tokens: 99 } } }
policy: { budget: { cost: 5 } }
steps:
  - id: pay
    env: { KEY: "{{ secrets.BANK }}", AMOUNT: "{{ inputs.amount }}" }
    run: |
      echo ''{"input_tokens": 7, "cost": 0.25}'' > "$SEXTON_USAGE"
      echo "paid $AMOUNT with a key of ${#KEY}"
  - { id: tell, command: [echo, "{{ steps.pay.output }}"] }
# A draft that is not deployed.
');
INSERT INTO public.definitions VALUES (14, 1, NULL, 1798907403319167, 'token:admin', NULL, '{"name":"sketch","project":"default","steps":[{"id":"step-1","kind":{"run":{"script":"echo only a draft"}}}]}', 'steps: [{ run: echo only a draft }]');


--
-- Data for Name: executions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.executions VALUES (1, 0, 1, 1, 'succeeded', 1798907403349591, 1798907403365326, NULL, NULL, '{"value":"paid 12 with a key of 16"}');
INSERT INTO public.executions VALUES (1, 1, 1, 1, 'succeeded', 1798907403365326, 1798907403372835, NULL, NULL, '{"value":"paid 12 with a key of 16"}');
INSERT INTO public.executions VALUES (2, 0, 1, 1, 'succeeded', 1798907403376974, 1798907403382605, NULL, NULL, '{"value":"payments"}');
INSERT INTO public.executions VALUES (3, 0, 1, 1, 'failed', 1798907403416877, 1798907403422430, 'exit_code', 'it exited with code 3: oops', NULL);
INSERT INTO public.executions VALUES (5, 0, 1, 1, 'failed', 1798907403483916, 1798907403489553, 'exit_code', 'it exited with code 1', NULL);
INSERT INTO public.executions VALUES (8, 0, 1, 1, 'succeeded', 1798907403563271, 1798907403571399, NULL, NULL, '{"value":"0 5"}');
INSERT INTO public.executions VALUES (9, 0, 1, 1, 'succeeded', 1798907403571399, 1798907403579951, NULL, NULL, '{"value":"1 10000"}');
INSERT INTO public.executions VALUES (13, 0, 1, 1, 'succeeded', 1798907404000125, 1798907404006593, NULL, NULL, '{"value":""}');
INSERT INTO public.executions VALUES (12, 0, 1, 1, 'succeeded', 1798907404000125, 1798907404009549, NULL, NULL, '{"value":"1"}');


--
-- Data for Name: followers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.followers VALUES (4, 'after-1', 'payments', '{"workflow":"payments","status":["succeeded"]}');


--
-- Data for Name: formats; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.formats VALUES (1);


--
-- Data for Name: installation; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.installation VALUES ('fa926ec9bca2f745', 12);


--
-- Data for Name: ledger; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.ledger VALUES ('2027-01-02', 'finance', 'payments', '', 7, 0, 250000000);


--
-- Data for Name: logs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.logs VALUES (1, 1, 0, 1, 1798907403362995, 'stdout', 'paid 12 with a key of 16
');
INSERT INTO public.logs VALUES (2, 1, 1, 1, 1798907403371453, 'stdout', 'paid 12 with a key of 16
');
INSERT INTO public.logs VALUES (3, 2, 0, 1, 1798907403382486, 'stdout', 'payments
');
INSERT INTO public.logs VALUES (4, 3, 0, 1, 1798907403422283, 'stderr', 'oops
');
INSERT INTO public.logs VALUES (5, 8, 0, 1, 1798907403569104, 'stdout', '0 5
');
INSERT INTO public.logs VALUES (6, 9, 0, 1, 1798907403578483, 'stdout', '1 10000
');
INSERT INTO public.logs VALUES (7, 12, 0, 1, 1798907404007524, 'stdout', '1
');


--
-- Data for Name: nodes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.nodes VALUES (1, 'example', '{"name":"example","version":"0.1.0","labels":[],"slots":256}', 1798907404011405, 12000000, 'example 54c0184c-c56c-4a76-84de-3905c3b53d4e 65024 10103235', 'f5eee225f7db8a0501b5d7addd81e6fb', 0, 97, 44);


--
-- Data for Name: notifications; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.notifications VALUES (1, 'broken', '', 'dead_letter', 3, 'broken failed', 'Run 3, for 2027-01-02T16:30:03Z, ended failed. Step step-1 failed: it exited with code 3: oops', 1, 1798907403422430, 1798907403422430, NULL);
INSERT INTO public.notifications VALUES (2, 'approved', '', 'approval', 4, 'approved needs approval', 'Run 4 starts only if somebody approves it by 2125-07-27T16:30:03Z.', 1, 1798907403477039, 1798907403477039, NULL);


--
-- Data for Name: outbox; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.outbox VALUES (1, 'ops', 'broken', '', 'dead_letter', 3, 'broken failed', 'Run 3, for 2027-01-02T16:30:03Z, ended failed. Step step-1 failed: it exited with code 3: oops', 1798907403422430, 1, 1, 1798907403455303, '127.0.0.1:17371 answered 405 Method Not Allowed', 1798907404460351);


--
-- Data for Name: people; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.people VALUES (1, 'editor@example.com', 'editor@example.com', 'editor', 0, '$argon2id$v=19$m=19456,t=2,p=1$iRJTpQIRa1sPKY2mQWUD1g$dngxJMJzxdiAsyQm9zlrgLLRVZa9PuHKL1oaUv94Ulo', NULL, NULL, 1798907402589771, 1798907402827102);


--
-- Data for Name: purges; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: run_keys; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runs VALUES (9, 5, 4, 'order', 1798907403568694, NULL, 'succeeded', NULL, NULL, NULL, 1, '{"cause":"webhook","revision":1,"created_at":1798907403568694,"started_at":1798907403571399,"ended_at":1798907403579951,"version":1,"policy":{"overlap":"queue"},"payload":{"id":1,"note":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long "},"gates":[{"gate":"overlap","verdict":"waited","at":"2027-01-02T16:30:03.568694Z","message":"It waits for the earlier runs of its trigger."}],"attempts":1,"steps":[{"status":"succeeded","executions":1}]}');
INSERT INTO public.runs VALUES (1, 2, 0, NULL, 1798907403349591, NULL, 'succeeded', NULL, NULL, NULL, 1, '{"cause":"submitted","revision":2,"created_at":1798907403349591,"started_at":1798907403349591,"ended_at":1798907403372835,"version":2,"policy":{"budget":{"cost":5000000000}},"inputs":{"amount":12},"asked_by":"token:admin","attempts":1,"steps":[{"status":"succeeded","executions":1},{"status":"succeeded","executions":1}],"usage":{"input_tokens":7,"cost":250000000}}');
INSERT INTO public.runs VALUES (2, 4, 4, 'after-1', 1798907403376974, NULL, 'succeeded', NULL, NULL, NULL, 1, '{"cause":"after","revision":1,"created_at":1798907403376974,"started_at":1798907403376974,"ended_at":1798907403382605,"version":1,"policy":{"overlap":"queue"},"payload":{"id":1,"workflow":"payments","project":"finance","trigger":null,"cause":"submitted","version":2,"scheduled_for":"2027-01-02T16:30:03.349591Z","status":"succeeded","reason":null,"message":null,"pause_reason":null,"waits_until":null,"count":null,"started_at":"2027-01-02T16:30:03.349591Z","ended_at":"2027-01-02T16:30:03.372835Z","attempts":1,"input_tokens":7,"output_tokens":0,"cost":0.25,"shifted_from":null,"stands_for":null,"asked_by":"token:admin","rerun_of":null,"steps":[{"id":"pay","status":"succeeded","executions":1},{"id":"tell","status":"succeeded","executions":1}]},"attempts":1,"steps":[{"status":"succeeded","executions":1}]}');
INSERT INTO public.runs VALUES (3, 8, 0, NULL, 1798907403416877, NULL, 'failed', NULL, NULL, NULL, 1, '{"cause":"submitted","revision":1,"created_at":1798907403416877,"started_at":1798907403416877,"ended_at":1798907403422430,"version":1,"policy":{"dead_letter":["ops"]},"asked_by":"token:admin","reason":"step_failed","message":"Step step-1 failed: it exited with code 3: oops","attempts":1,"steps":[{"status":"failed","executions":1,"failures":1,"error":"it exited with code 3: oops"}]}');
INSERT INTO public.runs VALUES (4, 6, 0, NULL, 1798907403477039, NULL, 'awaiting_approval', 2, NULL, 4909307403477039, 1, '{"cause":"submitted","revision":1,"created_at":1798907403477039,"version":1,"policy":{"confirm":true,"confirm_within":"PT864000H"},"asked_by":"token:admin","reason":"approval","message":"It waits for somebody to approve it.","gates":[{"gate":"approval","verdict":"waited","at":"2027-01-02T16:30:03.477039Z","message":"It waits for somebody to approve it."}],"approve_by":4909307403477039,"wake_at":4909307403477039}');
INSERT INTO public.runs VALUES (5, 9, 0, NULL, 1798907403483916, NULL, 'retrying', 3, NULL, 4909307403489553, 1, '{"cause":"submitted","revision":1,"created_at":1798907403483916,"started_at":1798907403483916,"version":1,"policy":{"retries":1,"retry_delay":"PT864000H","max_retry_delay":"PT864000H"},"asked_by":"token:admin","reason":"step_failed","message":"Step step-1 failed: it exited with code 1","attempts":1,"retry_at":4909307403489553,"steps":[{"status":"failed","executions":1,"failures":1,"error":"it exited with code 1"}],"wake_at":4909307403489553}');
INSERT INTO public.runs VALUES (6, 7, 0, NULL, 1798907403544783, NULL, 'queued', 1, NULL, NULL, 1, '{"cause":"submitted","revision":1,"created_at":1798907403544783,"version":1,"asked_by":"token:admin"}');
INSERT INTO public.runs VALUES (7, 10, 0, NULL, 1798907403554256, NULL, 'running', 3, 1, NULL, 1, '{"cause":"submitted","revision":1,"created_at":1798907403554256,"started_at":1798907403554256,"version":1,"policy":{"retries":1},"asked_by":"token:admin","attempts":1,"steps":[{"status":"running","executions":1,"started_at":1798907403554256}],"group":"one","node":1}');
INSERT INTO public.runs VALUES (8, 5, 4, 'order', 1798907403563271, NULL, 'succeeded', NULL, NULL, NULL, 1, '{"cause":"webhook","revision":1,"created_at":1798907403563271,"started_at":1798907403563271,"ended_at":1798907403571399,"version":1,"policy":{"overlap":"queue"},"payload":{"id":0,"note":"short"},"attempts":1,"steps":[{"status":"succeeded","executions":1}]}');
INSERT INTO public.runs VALUES (10, 5, 4, 'order', 1798907403636908, NULL, 'queued', 1, NULL, NULL, 1, '{"cause":"webhook","revision":1,"created_at":1798907403636908,"version":1,"policy":{"overlap":"queue"},"payload":{"id":2,"note":"short"}}');
INSERT INTO public.runs VALUES (11, 5, 4, 'order', 1798907403642951, NULL, 'queued', 1, NULL, NULL, 1, '{"cause":"webhook","revision":1,"created_at":1798907403642951,"version":1,"policy":{"overlap":"queue"},"payload":{"id":3,"note":"long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long "},"reason":"overlap","message":"It waits for the earlier runs of its trigger.","gates":[{"gate":"overlap","verdict":"waited","at":"2027-01-02T16:30:03.642951Z","message":"It waits for the earlier runs of its trigger."}]}');
INSERT INTO public.runs VALUES (13, 12, 4, 'schedule-1', 1798907404000000, 1798907404000000, 'succeeded', NULL, NULL, NULL, 1, '{"cause":"schedule","revision":1,"created_at":1798907404000125,"started_at":1798907404000125,"ended_at":1798907404006593,"version":1,"attempts":1,"steps":[{"status":"succeeded","executions":1}]}');
INSERT INTO public.runs VALUES (12, 11, 6, 'disk', 1798907404000000, NULL, 'succeeded', NULL, NULL, NULL, 0, '{"cause":"probe","revision":1,"created_at":1798907404000125,"started_at":1798907404000125,"ended_at":1798907404009549,"version":1,"monitor":{"id":"disk","kind":{"monitor":{"schedule":{"timing":{"every":"1s"}},"probe":{"id":"probe","kind":{"run":{"script":"echo 1"}}},"matches":"output == ''2''","uncertain":null,"fire":"change"}}},"attempts":1,"steps":[{"status":"succeeded","executions":1}]}');


--
-- Data for Name: settings; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.settings VALUES ('rules_version', '"tzdata 2026f, holidays 0.111, exchange_calendars 4.13.5, data 4a9e433c"');
INSERT INTO public.settings VALUES ('blackouts', '{"last_id":1,"windows":{"1":{"name":"no-fridays","enabled":true,"weekdays":["fri"]}}}');
INSERT INTO public.settings VALUES ('calendars', '{"blackouts":[],"custom":[{"name":"plant","days":{"2027-07-05":"Maintenance","2027-07-06":""}}],"closures":[{"exchange":"XNYS","date":"2027-03-05","name":"Storm"}]}');
INSERT INTO public.settings VALUES ('calendars_changed', '"2027-01-02T16:30:02.579789455Z"');


--
-- Data for Name: signals; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: states; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.states VALUES (1, 2, 1835395200000000, NULL, '{"project":"default","draft":[1,1],"fingerprint":10885844032460201807,"main":[1,1],"versions":1,"file":{"path":"/tmp/samplec78nvkfy/watched/filed.yaml","fingerprint":10885844032460201807},"triggers":[{"id":"schedule-1","key":1,"cursor":{"next":1798907403},"wake_at":1835395200000000,"past":{"added":1798907402489382}}],"last_key":1,"wake_at":1835395200000000,"epoch":1}');
INSERT INTO public.states VALUES (4, 3, NULL, NULL, '{"project":"default","draft":[1,1],"fingerprint":8776331355545633241,"main":[1,1],"versions":1,"triggers":[{"id":"after-1","key":1,"record":{"starts":[1798907403376974],"outcomes":["succeeded"]},"past":{"added":1798907403265634}}],"last_key":1,"epoch":12}');
INSERT INTO public.states VALUES (7, 2, 1798945200000000, NULL, '{"project":"default","draft":[1,1],"fingerprint":15974889536698894528,"main":[1,1],"versions":1,"window":{"time_zone":"UTC","regular_hours":[[[7,3,0],[7,3,1]]]},"hold":{"reason":"run_window","message":"The run window is closed. Closed on Saturday 2 January 2027, which has no regular hours. It opens at 2027-01-03T03:00:00+00:00.","until":1798945200000000},"lines":{"0":{"counts":[0,1,0,0,0,0]}},"wake_at":1798945200000000,"epoch":12}');
INSERT INTO public.states VALUES (10, 2, NULL, NULL, '{"project":"default","draft":[1,1],"fingerprint":4936709897609983519,"main":[1,1],"versions":1,"submitted":{"starts":[1798907403554256]},"lines":{"0":{"counts":[0,0,0,1,0,0]}},"epoch":12}');
INSERT INTO public.states VALUES (8, 3, NULL, NULL, '{"project":"default","draft":[1,1],"fingerprint":15348394938323529532,"main":[1,1],"versions":1,"submitted":{"starts":[1798907403416877],"failures":1,"alerted":true,"outcomes":["failed"]},"epoch":12}');
INSERT INTO public.states VALUES (9, 3, NULL, NULL, '{"project":"default","draft":[1,1],"fingerprint":12191076571933179233,"main":[1,1],"versions":1,"submitted":{"starts":[1798907403483916]},"lines":{"0":{"counts":[0,0,0,1,0,0]}},"epoch":12}');
INSERT INTO public.states VALUES (5, 8, NULL, NULL, '{"project":"default","draft":[1,1],"fingerprint":2953070631501078355,"main":[1,1],"versions":1,"pause":{"by":"token:admin","why":"stocktaking","since":"2027-01-02T16:30:03.630958046Z","until":null},"hold":{"reason":"manual","message":"The workflow was paused by token:admin: stocktaking","until":null},"triggers":[{"id":"order","key":1,"record":{"starts":[1798907403571399],"outcomes":["succeeded","succeeded"]},"past":{"added":1798907403272039}}],"last_key":1,"lines":{"4":{"counts":[0,2,0,0,0,0]}},"epoch":12}');
INSERT INTO public.states VALUES (14, 1, NULL, NULL, '{"project":"default","draft":[1,null],"fingerprint":5773493186631655844,"epoch":12}');
INSERT INTO public.states VALUES (2, 10, NULL, NULL, '{"project":"finance","draft":[3,null],"fingerprint":17250318539288874994,"main":[2,2],"versions":2,"triggers":[{"id":"schedule-1","key":1,"pause":{"by":"token:admin","why":"audit","since":"2027-01-02T16:30:03.334168035Z","until":null},"cursor":{"next":1798907404},"run_times":{"09:00:00":{},"15:00:00":{}},"past":{"added":1798907403251436,"turns":[{"at":1798907403259041,"replaced":{"in":1}},{"at":1798907403334233,"standing":{"paused":{"by":"token:admin","why":"audit"}}}]}},{"id":"close","key":2,"pause":{"by":"token:admin","why":"audit","since":"2027-01-02T16:30:03.339436644Z","until":null},"cursor":{"next":1798907404},"past":{"added":1798907403251436,"turns":[{"at":1798907403339488,"standing":{"paused":{"by":"token:admin","why":"audit"}}}]}},{"id":"extra","key":3,"attached":{"id":"extra","kind":{"schedule":{"timing":{"cron":["0 12 29 2 *"]},"timezone":"Europe/Helsinki"}},"inputs":{"amount":3}},"pause":{"by":"token:admin","why":"audit","since":"2027-01-02T16:30:03.344457329Z","until":null},"cursor":{"next":1798907404},"past":{"added":1798907403325639,"turns":[{"at":1798907403344493,"standing":{"paused":{"by":"token:admin","why":"audit"}}}]}}],"last_key":3,"submitted":{"starts":[1798907403349591],"outcomes":["succeeded"]},"epoch":12}');
INSERT INTO public.states VALUES (6, 2, NULL, NULL, '{"project":"default","draft":[1,1],"fingerprint":10106957184564995187,"main":[1,1],"versions":1,"lines":{"0":{"counts":[0,0,1,0,0,0]}},"epoch":12}');
INSERT INTO public.states VALUES (12, 3, 1798907405000000, NULL, '{"project":"default","draft":[1,1],"fingerprint":12665898484849594888,"main":[1,1],"versions":1,"triggers":[{"id":"schedule-1","key":1,"cursor":{"next":1798907405},"wake_at":1798907405000000,"record":{"starts":[1798907404000000],"outcomes":["succeeded"]},"past":{"added":1798907403307754}}],"last_key":1,"wake_at":1798907405000000,"epoch":12}');
INSERT INTO public.states VALUES (11, 3, 1798907405000000, NULL, '{"project":"default","draft":[1,1],"fingerprint":1594851719778257446,"main":[1,1],"versions":1,"triggers":[{"id":"disk","key":1,"cursor":{"next":1798907405},"wake_at":1798907405000000,"past":{"added":1798907403302305}}],"last_key":1,"wake_at":1798907405000000,"epoch":12}');


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tallies VALUES (1798907400000000, 'finance', 'succeeded', 1, 250000000);
INSERT INTO public.tallies VALUES (1798907400000000, 'default', 'failed', 1, 0);
INSERT INTO public.tallies VALUES (1798907400000000, 'default', 'succeeded', 4, 0);


--
-- Data for Name: trigger_counts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.trigger_counts VALUES ('default', 5, 0, 0, 0);
INSERT INTO public.trigger_counts VALUES ('finance', 0, 3, 0, 0);


--
-- Data for Name: turns; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.turns VALUES ('ops', 1, 0, 1798907404460351);


--
-- Data for Name: vault; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.vault VALUES ('secret', 'finance', 'BANK', '\x01684426445104f6cc05277952f7af1941aed5a3f74bc2e14e71952b18d0790265337138ab905c657a3d17154c41569cac74e281a9329224a0', 1798907402543955, 'token:admin');
INSERT INTO public.vault VALUES ('secret', '', 'HOOK', '\x01db9db0ca42b6a01abbce115c39194865f0932d58e2da49d8267f44f5e3dbfeced30a85602ce9056144f817f4ae8b240ea5ccf0c695dfb72c49b10501a564', 1798907402551742, 'token:admin');
INSERT INTO public.vault VALUES ('target', '', 'ops', '\x011b92f6a0b29c9c6bf66d63de7069360c43b99bd29052b05d85f9f27776cff0e218494052a85b6f74b377ea3ec691bc1c055a0d880892589a0469630f5aaaccfe419758835d7158e780739c39020394abad144970685cbcc4538efdcc195a0657bc', 1798907402559233, 'token:admin');
INSERT INTO public.vault VALUES ('provider', '', 'own', '\x01cf900400d5e3539af934db1618e06d481f047f723b08d4455c54505438d5ad05559a49ea9fc0895d982995b365948374b35965e14b3808d263ed16e8797e11f4257f5fe55f530f878523ff99d97a872a4d15aaaf0ef24d0d277c16e9ea684032f787f65eb1120bf5de5ca3507a2678c5ed95c56a3f2a0830', 1798907402565486, 'token:admin');


--
-- Data for Name: workflows; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.workflows VALUES (1, 'filed', NULL, 'default', 1, '', '[schedule-1]', '[schedule]', '/tmp/samplec78nvkfy/watched/filed.yaml', 0, 0, 1, 0, 0, 0);
INSERT INTO public.workflows VALUES (4, 'report', NULL, 'default', 1, '', '[after-1]', '[after]', NULL, 0, 0, 1, 0, 0, 0);
INSERT INTO public.workflows VALUES (6, 'approved', NULL, 'default', 1, '', '', '', NULL, 0, 0, 0, 0, 0, 0);
INSERT INTO public.workflows VALUES (8, 'broken', NULL, 'default', 1, '', '', '', NULL, 0, 0, 0, 0, 0, 0);
INSERT INTO public.workflows VALUES (9, 'retried', NULL, 'default', 1, '', '', '', NULL, 0, 0, 0, 0, 0, 0);
INSERT INTO public.workflows VALUES (10, 'resumed', NULL, 'default', 1, '', '', '', NULL, 0, 0, 0, 0, 0, 0);
INSERT INTO public.workflows VALUES (11, 'watching', NULL, 'default', 1, '', '[disk]', '[monitor]', NULL, 0, 0, 1, 0, 0, 0);
INSERT INTO public.workflows VALUES (12, 'ticking', NULL, 'default', 1, '', '[schedule-1]', '[schedule]', NULL, 0, 0, 1, 0, 0, 0);
INSERT INTO public.workflows VALUES (14, 'sketch', NULL, 'default', 1, '', '', '', NULL, 0, 0, 0, 0, 0, 0);
INSERT INTO public.workflows VALUES (2, 'payments', NULL, 'finance', 2, '', '[schedule-1][close][extra]', '[schedule]', NULL, 0, 1, 0, 3, 0, 0);
INSERT INTO public.workflows VALUES (7, 'windowed', 'run_window', 'default', 1, '', '', '', NULL, 0, 0, 0, 0, 0, 0);
INSERT INTO public.workflows VALUES (5, 'orders', 'manual', 'default', 1, '', '[order]', '[webhook]', NULL, 1, 0, 1, 0, 0, 0);


--
-- Name: accounts_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.accounts_id_seq', 1, true);


--
-- Name: audit_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.audit_id_seq', 36, true);


--
-- Name: credentials_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.credentials_id_seq', 5, true);


--
-- Name: logs_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.logs_id_seq', 7, true);


--
-- Name: nodes_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.nodes_id_seq', 1, true);


--
-- Name: notifications_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.notifications_id_seq', 2, true);


--
-- Name: outbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.outbox_id_seq', 1, true);


--
-- Name: people_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.people_id_seq', 1, true);


--
-- Name: purges_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.purges_id_seq', 1, false);


--
-- Name: run_ids; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.run_ids', 13, true);


--
-- Name: signals_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.signals_id_seq', 1, true);


--
-- Name: workflows_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.workflows_id_seq', 14, true);


--
-- Name: accounts accounts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);


--
-- Name: accounts accounts_project_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_project_key UNIQUE (project);


--
-- Name: audit audit_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);


--
-- Name: concurrency_groups concurrency_groups_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.concurrency_groups
    ADD CONSTRAINT concurrency_groups_pkey PRIMARY KEY (name);


--
-- Name: credentials credentials_digest_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_digest_key UNIQUE (digest);


--
-- Name: credentials credentials_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (id);


--
-- Name: definitions definitions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (workflow_id, revision);


--
-- Name: executions executions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.executions
    ADD CONSTRAINT executions_pkey PRIMARY KEY (run_id, step, number);


--
-- Name: followers followers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.followers
    ADD CONSTRAINT followers_pkey PRIMARY KEY (workflow_id, trigger_id);


--
-- Name: formats formats_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.formats
    ADD CONSTRAINT formats_pkey PRIMARY KEY (number);


--
-- Name: ledger ledger_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.ledger
    ADD CONSTRAINT ledger_pkey PRIMARY KEY (day, project, workflow, model);


--
-- Name: logs logs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (id);


--
-- Name: nodes nodes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);


--
-- Name: notifications notifications_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);


--
-- Name: outbox outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);


--
-- Name: people people_folded_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_folded_name_key UNIQUE (folded_name);


--
-- Name: people people_issuer_subject_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_issuer_subject_key UNIQUE (issuer, subject);


--
-- Name: people people_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (id);


--
-- Name: purges purges_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.purges
    ADD CONSTRAINT purges_pkey PRIMARY KEY (id);


--
-- Name: run_keys run_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.run_keys
    ADD CONSTRAINT run_keys_pkey PRIMARY KEY (workflow_id, key);


--
-- Name: runs runs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


--
-- Name: settings settings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);


--
-- Name: signals signals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (id);


--
-- Name: states states_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.states
    ADD CONSTRAINT states_pkey PRIMARY KEY (id);


--
-- Name: tallies tallies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (at, project, status);


--
-- Name: trigger_counts trigger_counts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trigger_counts
    ADD CONSTRAINT trigger_counts_pkey PRIMARY KEY (project);


--
-- Name: turns turns_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (target);


--
-- Name: vault vault_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.vault
    ADD CONSTRAINT vault_pkey PRIMARY KEY (kind, project, name);


--
-- Name: workflows workflows_name_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_name_key UNIQUE (name);


--
-- Name: workflows workflows_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_pkey PRIMARY KEY (id);


--
-- Name: credentials_of_person; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX credentials_of_person ON public.credentials USING btree (person_id, kind);


--
-- Name: followers_of; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX followers_of ON public.followers USING btree (upstream);


--
-- Name: logs_of_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX logs_of_run ON public.logs USING btree (run_id, id);


--
-- Name: notifications_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX notifications_by_time ON public.notifications USING btree (at, id);


--
-- Name: notifications_unread; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX notifications_unread ON public.notifications USING btree (workflow, trigger_id, kind) WHERE (read_at IS NULL);


--
-- Name: outbox_delivered; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_delivered ON public.outbox USING btree (first_try_at) WHERE ((wake_at IS NULL) AND (problem IS NULL));


--
-- Name: outbox_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_due ON public.outbox USING btree (target, wake_at, id) WHERE (wake_at IS NOT NULL);


--
-- Name: outbox_threads; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_threads ON public.outbox USING btree (target, workflow, trigger_id, id);


--
-- Name: outbox_undelivered; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX outbox_undelivered ON public.outbox USING btree (id) WHERE (problem IS NOT NULL);


--
-- Name: run_keys_of_run; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX run_keys_of_run ON public.run_keys USING btree (run_id);


--
-- Name: runs_by_status; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_status ON public.runs USING btree (status, scheduled_for, id) WHERE ((status <> 'succeeded'::text) AND (status <> 'running'::text));


--
-- Name: runs_by_time; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_by_time ON public.runs USING btree (scheduled_for, id);


--
-- Name: runs_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_due ON public.runs USING btree (wake_at) WHERE (wake_at IS NOT NULL);


--
-- Name: runs_in_line; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_in_line ON public.runs USING btree (phase, workflow_id, line, id) WHERE (phase IS NOT NULL);


--
-- Name: runs_of_workflow; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX runs_of_workflow ON public.runs USING btree (workflow_id, scheduled_for, line, slot);


--
-- Name: runs_of_workflow_by_status; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX runs_of_workflow_by_status ON public.runs USING btree (workflow_id, status, scheduled_for, id) WHERE ((status <> 'succeeded'::text) AND (status <> 'running'::text));


--
-- Name: signals_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX signals_due ON public.signals USING btree (wake_at, id);


--
-- Name: states_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX states_due ON public.states USING btree (wake_at, id) WHERE (wake_at IS NOT NULL);


--
-- Name: states_starved; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX states_starved ON public.states USING btree (starved_since, id) WHERE (starved_since IS NOT NULL);


--
-- Name: workflows_by_project; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX workflows_by_project ON public.workflows USING btree (project, name);


--
-- Name: workflows_held; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX workflows_held ON public.workflows USING btree (id) WHERE ((hold IS NOT NULL) OR (paused = 1));


--
-- Name: workflows_not_all_active; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX workflows_not_all_active ON public.workflows USING btree (name) WHERE (((paused_triggers + stopped_triggers) + ended_triggers) > 0);


--
-- Name: workflows_not_only_scheduled; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX workflows_not_only_scheduled ON public.workflows USING btree (name) WHERE ((trigger_kinds <> ''::text) AND (trigger_kinds <> '[schedule]'::text));


--
-- Name: workflows_on_calendars; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX workflows_on_calendars ON public.workflows USING btree (id) WHERE (uses_calendars = 1);


--
-- Name: workflows_watched; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX workflows_watched ON public.workflows USING btree (file) WHERE (file IS NOT NULL);


--
-- PostgreSQL database dump complete
--


