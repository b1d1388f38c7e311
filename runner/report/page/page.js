// Zooms the map and steps through the ladder. The page shows everything without it.
(function () {
    "use strict";

    function enableZoom(section) {
        const control = section.querySelector(".zoom");
        control.hidden = false;
        control.addEventListener("change", (event) => {
            const zoom = Number(event.target.value);
            const pane = Array.from(section.querySelectorAll(".pane")).find((p) => p.offsetParent);
            const middle = pane ? (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth : 0;
            section.style.setProperty("--zoom", zoom);
            section.classList.toggle("zoomed", zoom > 1);
            if (pane) {
                pane.scrollLeft = middle * pane.scrollWidth - pane.clientWidth / 2;
            }
        });
        // A row of the hottest links leads to its number on the map.
        for (const view of section.querySelectorAll(".view")) {
            const pins = view.querySelectorAll("g.pin");
            view.querySelectorAll("tbody tr").forEach((row, rank) => {
                row.style.cursor = "pointer";
                row.addEventListener("click", () => {
                    pins[rank].scrollIntoView({block: "center", inline: "center"});
                });
            });
        }
    }

    function enableSteps(section) {
        const groups = Array.from(section.querySelectorAll(".step"));
        const numberOf = (group) => Number(group.dataset.step);
        const last = groups.reduce((most, group) => Math.max(most, numberOf(group)), 0);
        const slider = section.querySelector("input");
        const caption = section.querySelector("output");
        const moves = new Map([
            ["Home", () => 0],
            ["ArrowLeft", () => Number(slider.value) - 1],
            ["ArrowRight", () => Number(slider.value) + 1],
            ["End", () => last],
        ]);

        function show(wanted) {
            const step = Math.max(0, Math.min(wanted, last));
            const current = groups.find((group) => numberOf(group) === step);
            for (const group of groups) {
                group.classList.toggle("later", numberOf(group) > step);
                group.classList.toggle("earlier", numberOf(group) < step && step < last);
            }
            slider.value = step;
            caption.textContent = `Step ${step} of ${last}` +
                (current ? `: ${current.querySelector("title").textContent}` : "");
            return current || groups[0];
        }

        function go(step) {
            show(step).scrollIntoView({block: "nearest", inline: "nearest"});
        }

        slider.max = last;
        slider.addEventListener("input", () => go(Number(slider.value)));
        for (const button of section.querySelectorAll("button")) {
            button.addEventListener("click", () => go(moves.get(button.dataset.go)()));
        }
        // Outside the ladder only the arrows step it, and only while it is in view.
        document.addEventListener("keydown", (event) => {
            const box = section.getBoundingClientRect();
            const isInView = box.top < window.innerHeight && box.bottom > 0;
            const isOurs = section.contains(event.target) ||
                (event.target === document.body && isInView && event.key.startsWith("Arrow"));
            const isPlain = !(event.altKey || event.ctrlKey || event.metaKey);
            if (isOurs && isPlain && moves.has(event.key)) {
                event.preventDefault();
                go(moves.get(event.key)());
            }
        });
        section.querySelector(".controls").hidden = false;
        show(last);
    }

    for (const [id, enable] of [["topology", enableZoom], ["ladder", enableSteps]]) {
        const section = document.getElementById(id);
        if (section) {
            enable(section);
        }
    }
}());
