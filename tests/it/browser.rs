//! Headless Chromium, driven over its DevTools pipe: real clicks, a real history, any width.

use crate::sandbox::Sandbox;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

/// Runs before each page. It keeps script errors in `errors`, and in `labels` each text of the
/// chart's latest drawing, with the colour that it is written on.
const SPY: &str = "
    window.errors = [];
    addEventListener('error', (event) => errors.push(event.message));
    window.labels = [];
    {
      const pen = CanvasRenderingContext2D.prototype, { scale, fillText } = pen;
      pen.scale = function (...by) { labels = []; scale.apply(this, by); };
      pen.fillText = function (text, x, y) {
        const on = [...this.getImageData(x + 1, y - 4, 6, 1).data].filter((_, at) => at % 4 < 3);
        const darkest = [0, 1, 2].map((part) => Math.min(...on.filter((_, at) => at % 3 == part)));
        const isInView = y > 0 && y < this.canvas.height && x < this.canvas.width;
        if (isInView) labels.push({ text, x, y, on: darkest.join() });
        fillText.call(this, text, x, y);
      };
    }";

pub struct Browser<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    replies: Receiver<Value>,
    calls: u64,
    session: Option<Value>,
}

impl<'a> Browser<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        // Chromium talks on descriptors 3 and 4, and as root it cannot use its sandbox.
        let script = "[ $(id -u) = 0 ] && set -- --no-sandbox; exec chromium \"$@\" --headless \
            --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --host-resolver-rules=\"MAP * ~NOTFOUND\" \
            --user-data-dir=\"$PWD/profile\" --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null";
        let mut command = sandbox.program("sh", "-c");
        let mut child = command.arg(script).stderr(Stdio::null()).spawn().unwrap();
        let (pipe, (sender, replies)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let mut messages = pipe.split(0).map_while(Result::ok);
            messages.try_for_each(|it| sender.send(serde_json::from_slice(&it).unwrap()))
        });
        let mut it = Self { sandbox, child, replies, calls: 0, session: None };
        let tab = it.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached =
            it.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}));
        it.session = Some(attached["sessionId"].take());
        it.call("Page.enable", json!({}));
        it.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": SPY}));
        it.resize(1280);
        it
    }

    fn try_call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": params});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.child.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        loop {
            let mut reply = self.replies.recv_timeout(PATIENCE).expect("Chromium answers");
            if reply["id"] == self.calls {
                return reply.get_mut("result").map(Value::take).ok_or(reply);
            }
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap()
    }

    /// The value of `script`, once the page has been drawn. It fails while a page is being left.
    fn try_eval(&mut self, script: &str) -> Result<Value, Value> {
        let drawn =
            "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))";
        let expression = format!("{drawn}.then(() => (0, eval)({}))", Value::from(script));
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut reply = self.try_call("Runtime.evaluate", params)?;
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        Ok(reply["result"]["value"].take())
    }

    pub fn eval(&mut self, script: &str) -> Value {
        self.try_eval(script).unwrap()
    }

    /// Waits until the page at an address with this `ending` has loaded without an error.
    pub fn arrives_at(&mut self, ending: &str) {
        let ending = Value::from(ending);
        let script =
            format!("location.href.endsWith({ending}) && document.readyState == 'complete'");
        let start = Instant::now();
        while self.try_eval(&script) != Ok(true.into()) {
            assert!(start.elapsed() < PATIENCE, "not at {ending}: {}", self.eval("location.href"));
        }
        assert_eq!(self.eval("errors"), json!([]));
    }

    pub fn resize(&mut self, width: u32) {
        let size = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    /// Opens a page anew, with nothing kept from an earlier visit.
    pub fn open(&mut self, page: &str) {
        let url = format!("file://{}", self.sandbox.path(page).display());
        for (url, ending) in [("about:blank", "about:blank"), (&url, page)] {
            self.call("Page.navigate", json!({"url": url}));
            self.arrives_at(ending);
        }
    }

    /// Presses the Back button.
    pub fn back(&mut self) {
        let history = self.call("Page.getNavigationHistory", json!({}));
        let entry = &history["entries"][history["currentIndex"].as_u64().unwrap() as usize - 1];
        self.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]}));
    }

    /// Clicks the first match of `selector` with the mouse, so it must be within reach.
    pub fn click(&mut self, selector: &str) {
        let at = self.eval(&format!(
            "const it = document.querySelector({}); it.scrollIntoView({{ block: 'nearest' }});
             const box = it.getClientRects()[0]; [box.x + box.width / 2, box.y + box.height / 2]",
            Value::from(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Types `text` in place of what the field has.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.eval("document.activeElement.select()");
        self.call("Input.insertText", json!({"text": text}));
    }

    /// The text of each match of `selector`.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", Value::from(selector));
        serde_json::from_value(self.eval(&format!("{all}.map((it) => it.textContent)"))).unwrap()
    }

    /// Whether the first match of `selector` can be seen whole, with no scrolling.
    pub fn shows(&mut self, selector: &str) -> bool {
        let script = format!(
            "const it = document.querySelector({}), box = it.getBoundingClientRect();
             const corners = [[box.left + 2, box.top + 2], [box.right - 2, box.bottom - 2]];
             corners.every(([x, y]) => it.contains(document.elementFromPoint(x, y)))",
            Value::from(selector)
        );
        self.eval(&script) == true
    }

    /// Panics if any text needs sideways scrolling. The chart and the graph are no text.
    #[track_caller]
    pub fn fits_its_width(&mut self) {
        let wide = "[...document.querySelectorAll('html, header, main, footer, .tools, pre')]
            .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.tagName)";
        assert_eq!(self.eval(wide), json!([]), "{}", self.eval("location.href"));
    }

    /// What is written in the chart.
    pub fn labels(&mut self) -> Vec<Label> {
        serde_json::from_value(self.eval("labels")).unwrap()
    }
}

#[derive(Debug, serde::Deserialize)]
pub struct Label {
    pub text: String,
    pub x: f64,
    pub y: f64,
    /// The colour behind it.
    pub on: String,
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        // Chromium ends, with all its processes, once its pipe is closed.
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
