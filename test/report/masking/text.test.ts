import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Redactor } from '../../../src/report/masking/redactor.js';

fc.configureGlobal({ seed: 1, numRuns: 200 });

const redactor = Redactor.create('no-release');

/** § stands for the credential. */
const TEXTS = [
  'postgres://shop:§@db.example.test:5432/shop',
  'redis://:§@cache',
  'amqp://a:§@one,amqp://b:§@two',
  'shop:§@tcp(db:3306)/shop',
  'jdbc:oracle:thin:shop/§@db:1521/shop',
  'machine example.test login ann password §',
  'machine example.test password § login ann',
  'default login ann password §',
  '<property><name>db.password</name><value>§</value></property>',
  '<property><value>§</value><name>db.password</name></property>',
  '<add value="§" key="ApiKey"/>',
  'env:\n- value: §\n  name: API_TOKEN\n- value: info\n  name: LEVEL\n',
  'env:\n- name: LEVEL\n  value: info\n- name: API_TOKEN\n  value: §\n',
  'env: [{value: §, name: API_TOKEN}]\n',
  '[{"value":"§","name":"API_TOKEN"}]',
  'jdbc:postgresql://db/shop?user=shop&password=§&ssl=true',
  'https://example.test/feed?access_token=§',
  'https://hooks.slack.com/services/§',
  'Server=db;User Id=shop;Password=§;Encrypt=true',
  'Password=§;Server=db',
  'host=db password=§ sslmode=require',
  '--password=§',
  'serve --db-password § --verbose',
  'serve --token "§" --verbose',
  'serve \\\n  --api-key=§ \\\n  --verbose\n',
  '-Xmx1g -Djavax.net.ssl.keyStorePassword=§ -Dlevel=info',
  'PGPASSWORD=§ psql -h db',
  'set -e\nPGPASSWORD="§" psql -h db\n',
  'mysql -h db -u root -p§ shop',
  'redis-cli -h cache -a § ping',
  'curl -s -u ann:§ https://example.test',
  'curl -H "Authorization: Bearer §" https://example.test',
  "CREATE USER shop WITH PASSWORD '§';",
  'db:\n  host: db\n  password: §\n  port: 5432\n',
  'db:\r\n  password: "§"\r\n  port: 5432\r\n',
  '# password: §\nport: 1\n',
  'db: {host: db, password: §, port: 5432}\n',
  'auth:\n  token: |\n    §\n    §\n  mode: strict\n',
  'env:\n  - name: DB_PASSWORD\n    value: §\n  - name: LEVEL\n    value: info\n',
  'args:\n  - --password\n  - §\n  - --verbose\n',
  'args: ["--password", "§", "--verbose"]\n',
  '[database]\nuser = shop\npassword = §\n',
  'export API_TOKEN=§\nexport LEVEL=info\n',
  'spring.datasource.password=§\nserver.port=80\n',
  'maxmemory 1gb\nrequirepass §\n',
  '{"db":{"password":"§","host":"db"}}',
  '{"config":"{\\"apiKey\\":\\"§\\",\\"level\\":1}"}',
  '{"env":[{"name":"DB_PASSWORD","value":"§"},{"name":"LEVEL","value":"info"}]}',
  '<server><username>shop</username><password>§</password></server>',
  '<Resource user="shop" password="§"/>',
  '<property>\n  <name>fs.s3a.secret.key</name>\n  <value>§</value>\n</property>',
  '<add key="ApiToken" value="§"/>',
  "$config['db_password'] = '§';",
  "define('DB_PASSWORD', '§');",
  'secret = """§"""\nport = 1\n',
  'a: 1\n-----BEGIN RSA PRIVATE KEY-----\n§\n§\n-----END RSA PRIVATE KEY-----\n',
];

describe('a credential inside a text', () => {
  it.each(TEXTS)('is all that is hidden in %j', (text) => {
    for (const value of ['swordfish', 'hunter2-Prod_9'])
      expect(redactor.text(text.replaceAll('§', value))).toBe(text.replaceAll('§', '(hidden)'));
  });

  it('is hidden whatever its letters, and masking twice changes nothing', () => {
    fc.assert(
      fc.property(fc.constantFrom(...TEXTS), fc.stringMatching(/^Zq[\w-]{4,30}$/), (text, value) => {
        const masked = redactor.text(text.replaceAll('§', value));
        expect(masked).not.toContain('Zq');
        expect(redactor.text(masked)).toBe(masked);
      }),
    );
  });

  it.each([
    ['password: correct horse; battery\nport: 1', 'password: (hidden)\nport: 1'],
    ['password = {a1]b\ntoken = [a1]b\n', 'password = (hidden)\ntoken = (hidden)\n'],
    ['--password=a b&c,d', '--password=(hidden)'],
    ['{"password":"a\\"b c"}', '{"password":"(hidden)"}'],
    ['db://me:pa/ss@w0rd@db/shop', 'db://me:(hidden)@db/shop'],
    ['db://me:p@ss:w0rd@db/shop', 'db://me:(hidden)@db/shop'],
    ['db://me:ab/cd+ef@db/shop', 'db://me:(hidden)@db/shop'],
    ['https://ghp_16C7e42F292c6912E7710c8@example.test/a.git', 'https://(hidden)@example.test/a.git'],
    ['tokens:\n  - a1b2c3\n  - d4e5f6\nport: 1', 'tokens:\n  (hidden)\n  (hidden)\nport: 1'],
    ['api_keys = ["a1b2c3", "d4e5f6"]\n', 'api_keys = [(hidden)]\n'],
  ])('is hidden whole in %j', (text, masked) => {
    expect(redactor.text(text)).toBe(masked);
  });

  it.each([
    'https://example.test:8443/users/ann@example.test',
    'ssh://git@example.test/shop.git',
    'postgres://shop:$(DB_PASSWORD)@db/shop',
    'example.test/token:1.2@sha256:0123456789abcdef',
    'example.test/sealed-secret:v1.2',
    'arn:aws:secretsmanager:eu-west-1:1:secret:shop-a1B2c3',
    '--password-file=/run/secrets/db --token-ttl 30 --no-password shop',
    'serve --password --verbose',
    'serve --password=$(DB_PASSWORD) --token "$TOKEN"',
    'tls:\n  secretName: shop-tls\n  key: /etc/tls/tls.key\nautomountServiceAccountToken: true\ntokenTTL: 30\n',
    'password:\n  secretKeyRef:\n    name: db\n    key: password\nsecrets:\n  - name: db\n',
    'location / {\n  proxy_pass http://shop;\n}\n',
    'The token is renewed daily.\nReset your password at the desk.\n',
  ])('is not seen in %j', (text) => {
    expect(redactor.text(text)).toBe(text);
  });

  it.each([
    'key=',
    'a://b:',
    'token: "',
    '--password ',
    'name: token ',
    'curl ',
    'secret:\n',
    'password',
    ' ',
    'key=["',
    'value=',
    '<value>',
    'machine ',
    'ghp_',
    'eyJ-',
    'eyJa.',
    'jdbc:oracle:thin:a/',
  ])('is looked for in a large text that repeats %j', (part) => {
    // A pattern that takes quadratic time would not finish.
    expect(redactor.text(`${part.repeat(200_000 / part.length)}\n"\npassword: Zq81x\n`)).not.toContain('Zq81x');
  });
});

describe('a token of a well-known form', () => {
  const random = 'a1B2c3D4e5F6g7H8i9J0';

  it.each(['ghp_', 'github_pat_11', 'glpat-', 'xoxb-12-34-', 'sk_live_', 'hvs.', 'eyJhbGc.eyJzdWI.'])(
    'is hidden under any name if it begins with %s',
    (prefix) => {
      expect(redactor.values({ upstream: prefix + random, note: `Use ${prefix}${random}.` })).toEqual({
        upstream: '(hidden)',
        note: 'Use (hidden).',
      });
    },
  );

  it.each(['npm_config_registry_mirror', 'hf_transfer_enabled_for_all', 'the default password is unset'])(
    'is not seen in %s',
    (text) => {
      expect(redactor.text(text)).toBe(text);
    },
  );
});

describe('a credential inside a message', () => {
  it.each([
    'Widget "app" is invalid: spec.database.password: Invalid value: "§": should be at least 20 chars long',
    'cannot patch: {\\"name\\":\\"DB_PASSWORD\\",\\"value\\":\\"§\\"}',
    'field is immutable: core.EnvVar{Name:"API_TOKEN", Value:"§", ValueFrom:(*core.EnvVarSource)(nil)}',
    'denied: DB_PASSWORD=§ is too weak',
    'dial postgres://shop:§@db failed',
  ])('is hidden in %s', (message) => {
    expect(redactor.message(message.replace('§', 'swordfish'))).toBe(message.replace('§', '(hidden)'));
  });

  it.each([
    'failed to get token: connection refused',
    'spec.password: Required value',
    'secrets "app" is forbidden: User "ann" cannot get resource "secrets"',
    'Cannot read the Secret: Unauthorized.',
  ])('is not seen in %s', (message) => {
    expect(redactor.message(message)).toBe(message);
  });

  it("is hidden after a colon in a pause's reason, without the words that follow", () => {
    expect(redactor.reason('password: swordfish until INC-42 ends')).toBe('password: (hidden) until INC-42 ends');
  });
});
