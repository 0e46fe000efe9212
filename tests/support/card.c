/* An ALSA plugin for a sound card with no clock, and only one rate, one count of channels and S16_LE.
 *
 * It plays into the file named by its `path` setting, or captures from it. If that is a pipe, whoever holds
 * the other end sets the pace. It is unplugged once the file has gone, and stuck while it is executable.
 */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <limits.h>
#include <sys/stat.h>

typedef struct {
    snd_pcm_ioplug_t io;
    char path[PATH_MAX];
} Card;

static int nothing(snd_pcm_ioplug_t *io) { return 0; }

static snd_pcm_sframes_t on_pointer(snd_pcm_ioplug_t *io) {
    return io->appl_ptr + (io->stream == SND_PCM_STREAM_CAPTURE ? io->period_size : 0);
}

static snd_pcm_sframes_t on_transfer(snd_pcm_ioplug_t *io, const snd_pcm_channel_area_t *areas,
                                     snd_pcm_uframes_t offset, snd_pcm_uframes_t frames) {
    struct stat status;
    if (stat(((Card *)io->private_data)->path, &status) != 0) return -ENODEV;
    if (status.st_mode & S_IXUSR) return -EAGAIN;
    int captures = io->stream == SND_PCM_STREAM_CAPTURE;
    char *next = (char *)areas->addr + 2 * io->channels * offset, *end = next + 2 * io->channels * frames;
    while (next < end) {
        ssize_t count = captures ? read(io->poll_fd, next, end - next) : write(io->poll_fd, next, end - next);
        if (count <= 0) return -EIO;
        next += count;
    }
    /* So that a reader which takes all that comes at once does not hold this back while it waits for more. */
    if (captures) usleep(2500);
    return frames;
}

static int on_close(snd_pcm_ioplug_t *io) {
    close(io->poll_fd);
    free(io->private_data);
    return 0;
}

static const snd_pcm_ioplug_callback_t callbacks = {
    .start = nothing, .stop = nothing, .pointer = on_pointer, .transfer = on_transfer, .close = on_close,
};

SND_PCM_PLUGIN_DEFINE_FUNC(card) {
    snd_config_t *setting;
    const char *path;
    long rate, channels;
    if (snd_config_search(conf, "path", &setting) || snd_config_get_string(setting, &path) ||
        snd_config_search(conf, "rate", &setting) || snd_config_get_integer(setting, &rate) ||
        snd_config_search(conf, "channels", &setting) || snd_config_get_integer(setting, &channels))
        return -EINVAL;
    int file = open(path, O_CLOEXEC | (stream == SND_PCM_STREAM_CAPTURE ? O_RDONLY : O_WRONLY | O_APPEND));
    if (file < 0) return -ENODEV;

    Card *card = calloc(1, sizeof *card);
    snprintf(card->path, sizeof card->path, "%s", path);
    snd_pcm_ioplug_t *io = &card->io;
    *io = (snd_pcm_ioplug_t){
        .version = SND_PCM_IOPLUG_VERSION, .name = "test card", .flags = SND_PCM_IOPLUG_FLAG_BOUNDARY_WA,
        .callback = &callbacks, .private_data = card, .poll_fd = file, .poll_events = POLLIN,
    };
    int error = snd_pcm_ioplug_create(io, name, stream, mode);
    if (error < 0) return error;

    unsigned interleaved = SND_PCM_ACCESS_RW_INTERLEAVED, format = SND_PCM_FORMAT_S16_LE;
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 1, &interleaved);
    snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, channels, channels);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_RATE, rate, rate);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 64, 16384);
    snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 64);
    *pcmp = io->pcm;
    return 0;
}

SND_PCM_PLUGIN_SYMBOL(card);
