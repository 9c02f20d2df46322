import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Connectivity } from '../../../src/kube/runtime/connectivity.js';
import { serverCertificate } from '../../support/certificates.js';

const certificate = await serverCertificate();

/** A TLS server that, while frozen, takes connections as a stopped process's kernel does, and says nothing. */
async function freezable() {
  const state = { frozen: false, handshakes: 0, requestBytes: 0 };
  const sockets: Socket[] = [];
  const tls = createTlsServer(certificate, (socket) => {
    state.handshakes++;
    socket.on('error', () => socket.destroy());
    socket.on('data', ({ length }) => {
      state.requestBytes += length;
    });
  });
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => socket.destroy()));
    if (!state.frozen) tls.emit('connection', socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const connection = {
    context: 'test',
    namespace: 'default',
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    certificateAuthority: certificate.ca,
  };
  const connectivity = new Connectivity(connection, { quietMs: 20, handshakeMs: 500 });
  onTestFinished(() => {
    connectivity.stop();
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { state, connectivity };
}

describe('the connection to an API server', () => {
  it('tells a frozen server from a quiet one, without a request', async () => {
    const { state, connectivity } = await freezable();
    const { heardAt } = connectivity.view;
    await expect.poll(() => state.handshakes, { timeout: 20_000 }).toBeGreaterThan(1);
    state.frozen = true;
    await expect.poll(() => connectivity.view, { timeout: 20_000 }).toEqual({ heardAt, trouble: expect.any(String) });
    state.frozen = false;
    await expect.poll(() => connectivity.view.trouble, { timeout: 20_000 }).toBeUndefined();
    expect(state.requestBytes).toBe(0);
  });

  it('keeps a refused login in mind while old watches still speak', async () => {
    const { connectivity } = await freezable();
    connectivity.answered(401);
    connectivity.recordActivity();
    expect(connectivity.view.trouble).toContain('login');
    connectivity.answered(200);
    expect(connectivity.view.trouble).toBeUndefined();
  });
});
