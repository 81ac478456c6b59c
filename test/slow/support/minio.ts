import { join } from 'node:path'
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3'
import { install } from './install.mjs'
import { putFiles, startServer } from './servers.js'

/** A real S3 server with one empty bucket, `lake`. */
export async function startMinio() {
  const credentials = { accessKeyId: 'lakescan', secretAccessKey: 'lakescan/test+secret' }
  const server = await startServer({
    command: join(install('minio'), 'bin/minio'),
    args: (port, data) => ['server', '--quiet', '--address', `127.0.0.1:${port}`, data],
    env: {
      MINIO_ROOT_USER: credentials.accessKeyId,
      MINIO_ROOT_PASSWORD: credentials.secretAccessKey,
      MINIO_UPDATE: 'off',
      MINIO_CALLHOME_ENABLE: 'off',
      MINIO_BROWSER: 'off',
    },
    readyPath: '/minio/health/cluster',
  })
  const options = { endpoint: server.endpoint, region: 'us-east-1', credentials }
  const client = new S3Client({ ...options, credentials: { ...credentials }, forcePathStyle: true, maxAttempts: 10 })
  await client.send(new CreateBucketCommand({ Bucket: 'lake' })).catch(async (error) => {
    await server.stop()
    throw error
  })
  return {
    ...server,
    client,
    /** For the `s3` option. */
    options,
    /** The same settings for a child process. */
    env: {
      AWS_ENDPOINT_URL: options.endpoint,
      AWS_REGION: options.region,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    /** Copies a folder to `s3://lake/prefix`. */
    upload: (folder: string, prefix: string) =>
      putFiles(folder, (name, Body) =>
        client.send(new PutObjectCommand({ Bucket: 'lake', Key: `${prefix}/${name}`, Body })),
      ),
  }
}
