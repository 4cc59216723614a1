"""A package registry on loopback, for npm, Python, Go and cargo, with packages that the tests make up."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

from tests.support.fake_servers import Handler, Site


def tarball(top, files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(f"{top}/{name}")).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


class Files(Handler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        body = self.server.files.get(self.path)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("Content-Type", "text/html" if self.path.endswith("/") else "application/json")
        self.end_headers()
        self.wfile.write(body if body and self.command == "GET" else b"")

    do_HEAD = do_GET


class Registry(Site):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass, self.files = Files, {}

    def npm(self, name, code, **more):
        manifest = {"name": name, "version": "1.0.0", **more}
        data = self.files[f"/{name}.tgz"] = tarball("package", {"package.json": json.dumps(manifest), "index.js": code})
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(data).digest()).decode()}"
        release = manifest | {"dist": {"tarball": f"{self.url}/{name}.tgz", "integrity": integrity}}
        listed = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
        self.files[f"/{name}"] = json.dumps(listed | {"time": {"1.0.0": "2020-01-01T00:00:00Z"}})

    def wheel(self, name, code):
        info, file = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
        files = {f"{name}.py": code, f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"}
        files |= {
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": "",
        }
        self.files |= {f"/{file}": zipped(files), f"/simple/{name}/": f'<a href="/{file}">{file}</a>'}

    def module(self, name, code):
        path = f"example.com/{name}"
        files = {"go.mod": f"module {path}\n", "lib.go": f"package {name}\n{code}\n"}
        self.files |= {
            f"/{path}/@v/list": "v1.0.0\n",
            f"/{path}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
            f"/{path}/@v/v1.0.0.mod": files["go.mod"],
            f"/{path}/@v/v1.0.0.zip": zipped({f"{path}@v1.0.0/{file}": text for file, text in files.items()}),
        }

    def crate(self, name, code):
        data = tarball(f"{name}-1.0.0", {"Cargo.toml": crate_manifest(name), "src/lib.rs": code})
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(data).hexdigest()}
        self.files |= {
            "/config.json": json.dumps({"dl": f"{self.url}/crates"}),
            f"/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry),
            f"/crates/{name}/1.0.0/download": data,
        }


def crate_manifest(name):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
