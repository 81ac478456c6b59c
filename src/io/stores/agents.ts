import { Agent as HttpAgent } from 'node:http'
import { Agent as HttpsAgent } from 'node:https'
import { MAX_REQUESTS_IN_FLIGHT } from '../slots.js'

/** Idle connections close before the 20 s after which S3 drops them. */
export const IDLE_MILLIS = 15_000

const POOL = { keepAlive: true, maxFreeSockets: MAX_REQUESTS_IN_FLIGHT, timeout: IDLE_MILLIS }

/** For catalogs and writes. Reads have their own connections, with the same TLS settings. */
export const agents = { httpAgent: new HttpAgent(POOL), httpsAgent: new HttpsAgent(POOL) }
