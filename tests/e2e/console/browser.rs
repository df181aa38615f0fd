//! Headless Chromium, driven over WebDriver.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use salve_lab::{Process, TempDir, Value, free_port, http, json, program, scratch, wait_for, wait_until};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    session: String,
    _driver: Process,
    _home: TempDir,
}

fn post(url: &str, body: &Value) -> Result<Value, Value> {
    let reply = http::send("POST", url, &[("content-type", "application/json")], &body.to_string());
    let reply = reply.expect("chromedriver answers");
    let value = reply.json()["value"].take();
    if reply.is_success() { Ok(value) } else { Err(value) }
}

impl Browser {
    pub fn start() -> Self {
        let (port, home) = (free_port(), scratch());
        let mut command = Command::new(program("chromedriver"));
        command.arg(format!("--port={port}")).env("HOME", home.path());
        let mut driver = Process::spawn("chromedriver", command);
        driver.wait_for_port(port);
        let arguments = [
            "--headless",
            // Its sandbox cannot start as root, which is how CI runs.
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &format!("--user-data-dir={}", home.path().join("profile").display()),
        ];
        let screen = json!({"deviceMetrics": {"width": 1440, "height": 960, "pixelRatio": 1, "mobile": false, "touch": false}});
        let options = json!({"binary": program("chromium"), "args": arguments, "mobileEmulation": screen});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let url = format!("http://127.0.0.1:{port}/session");
        let session = post(&url, &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        Self {
            session: format!("{url}/{}", session["sessionId"].as_str().unwrap()),
            _driver: driver,
            _home: home,
        }
    }

    pub fn open(&self, url: &str) {
        self.send("url", json!({"url": url})).unwrap();
    }

    pub fn back(&self) {
        self.send("back", json!({})).unwrap();
    }

    /// Presses each key, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.send("actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// The text of the element that has the focus.
    pub fn focused(&self) -> Value {
        self.run("return document.activeElement.textContent", json!([]))
    }

    /// From now on it is a phone's screen, in dark mode.
    pub fn become_a_dark_phone(&self) {
        let screen = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
        let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
        for (command, settings) in [("setDeviceMetricsOverride", screen), ("setEmulatedMedia", dark)] {
            self.send("goog/cdp/execute", json!({"cmd": format!("Emulation.{command}"), "params": settings}))
                .unwrap();
        }
    }

    /// The value that the script returns, or that its promise gives.
    #[track_caller]
    pub fn run(&self, script: &str, arguments: Value) -> Value {
        self.send("execute/sync", json!({"script": script, "args": arguments})).unwrap()
    }

    /// The text of each element that is on show.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter((element) => element.checkVisibility()).map((element) => element.innerText)";
        serde_json::from_value(self.run(script, json!([selector]))).unwrap()
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        wait_until(&format!("{text:?} in {selector}"), || {
            self.texts(selector).iter().any(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    pub fn type_into(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({"text": text}));
    }

    /// Script errors, failed requests and whatever the content security policy blocked, since the last call.
    pub fn errors(&self) -> Value {
        self.send("se/log", json!({"type": "browser"})).unwrap()
    }

    pub fn save_screenshot(&self, path: &Path) {
        let image = http::get(&format!("{}/screenshot", self.session)).unwrap().json();
        std::fs::write(path, BASE64_STANDARD.decode(image["value"].as_str().unwrap()).unwrap()).unwrap();
    }

    /// Tries again if a refresh replaced the element meanwhile.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        wait_for(&format!("{selector} to take a {action}"), || {
            let found = self.send("element", json!({"using": "css selector", "value": selector})).ok()?;
            let element = found.as_object()?.values().next()?.as_str()?;
            self.send(&format!("element/{element}/{action}"), body.clone()).ok()
        });
    }

    fn send(&self, command: &str, body: Value) -> Result<Value, Value> {
        post(&format!("{}/{command}", self.session), &body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let text =
                self.send("execute/sync", json!({"script": "return document.body.innerText", "args": []}));
            eprintln!("---- page ----\n{text:?}\n{:?}", self.send("se/log", json!({"type": "browser"})));
        }
        http::send("DELETE", &self.session, &[], "");
    }
}
