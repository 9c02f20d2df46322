import { expect, it } from 'vitest';
import { isCredential } from '../../../src/report/masking/credential-names.js';

const words = (text: string): string[] => text.trim().split(/\s+/);

it.each(
  words(`
    DB_PASSWORD PGPASSWORD MYSQL_PWD SMTP_PASS dbPassword DBPassword admin-password password2 PASSWORD_HASH passphrase
    DB_PASSWORD_REPLICA spring.datasource.password rootpw requirepass API_TOKEN githubToken GITHUB_TOKEN_CI authtoken
    clientSecret JWT_SECRET SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY apiKey APIKEY x-api-key API_KEY_STRIPE licenseKey
    privateKey tls.key ENCRYPTION_KEY_B64 credentials credentials.json .htpasswd .pgpass id_rsa example.com/token
    --password -Dtrust.store.password PIN HASH_SALT GITHUB_PAT AZDO_PAT
  `),
)('takes any value of %s for a credential', (name) => {
  for (const value of ['swordfish', 'hunter2-prod', '4711']) expect(isCredential(name, value)).toBe(true);
});

it.each(
  words(`
    secretName secretRef existingSecret existingSecretPasswordKey imagePullSecrets tlsSecret passwordFile TOKEN_PATH
    tokenTTL token_url TOKEN_ENDPOINT tokenAudience PASSWORD_MIN_LENGTH password_encryption secretProviderClass
    AWS_ACCESS_KEY_ID topologyKey publicKey checksum/secret external-secrets.io/owner SECRETS_BACKEND authMode
    bypass passthrough compass keyboard monkey tokenizer author spinner LOG_LEVEL PATH pattern compat
  `),
)('leaves %s readable', (name) => {
  expect(isCredential(name, 'shop-v2x7-Zk81Lq0PwX93')).toBe(false);
});

it.each([
  ['STRIPE_KEY', 'sk_live_51Hx9a', true],
  ['sortKey', 'createdAt', false],
  ['passwordKey', 'admin-password', false],
  ['passwordSecretKey', 'admin-password', false],
  ['keystore.p12', 'MIIKRQIBAz', true],
  ['key', 'nvidia.com/gpu', false],
  ['key', 'db-password2', false],
  ['key', 'CriticalAddonsOnly', false],
  ['key', 'AIzaSyA1b2C3d4E5f6G7h8', true],
  ['BASIC_AUTH', 'ann:hunter2', true],
  ['BASIC_AUTH', 'admin:changeme', true],
  ['auth', 'oidc', false],
  ['auth', 'https://login.example.test', false],
  ['RABBITMQ_ERLANG_COOKIE', 'SWQOKODSQALRPCLNMEQG7', true],
  ['VAULT_SECRET_ID', '6a174c20-f6de-a53c-74d2-6018fcceff64', true],
  ['nginx.ingress.kubernetes.io/auth-secret', 'basic-auth', false],
  ['passwordSecret', 'shop-db', false],
  ['automountServiceAccountToken', 'true', false],
  ['ALLOW_EMPTY_PASSWORD', 'yes', false],
  ['MAX_TOKENS', '4096', false],
  ['DB_PASSWORD', '', false],
  ['DB_PASSWORD', '$(POSTGRES_PASSWORD)', false],
  ['DB_PASSWORD', '$ecret', true],
  ['token', '{{ .token }}', false],
  ['GOOGLE_APPLICATION_CREDENTIALS', '/var/secrets/google/key.json', false],
  ['password', '/9j4AAQ/SkZJRg', true],
  ['tls.key', 'one\ntwo', true],
  ['token-service.yaml', 'port: 80\nlevel: info', false],
])('lets the value decide for %s: %j', (name, value, expected) => {
  expect(isCredential(name, value)).toBe(expected);
});
